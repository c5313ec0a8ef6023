"""From a table to the answer: the backtest, its page, and what predict makes of it."""

import io
import re
import shlex
import shutil
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelgap as kg
from helpers import runs, tides

COMPARE = ("-m", "experiment=compare", "dataset.path=t.csv")


def held_out(table, fold, **cut):
    data = kg.from_frame(table, holdout=kg.Holdout("gaps", fold=fold, **cut))
    return data.ood.x[:, 0]


def lengths(x):
    return [len(stretch) for stretch in np.split(x, np.flatnonzero(np.diff(x) > 1) + 1)]


def test_gaps_are_as_long_as_the_records_own_and_spread_over_all_of_it():
    t = np.arange(6000)
    t = t[~np.isin(t, np.r_[1000:1048, 2500:2548, 4000:4006, 4100:4106, 4200:4206, 4300:4330:5])]
    table = pd.DataFrame({"t": t, "y": np.sin(t)})
    for fold in (0, 7):
        x = held_out(table, fold)
        assert max(lengths(x)) == 48
        assert 6 in lengths(x)
        assert np.histogram(x, 4, (0, 6000))[0].all()
    assert set(lengths(held_out(table.iloc[:900], 3, holdout_size=10))) == {10}


@given(st.integers(12, 400), st.integers(1, 10), st.floats(0, 0.4))
def test_folds_are_disjoint_and_never_empty_and_keep_the_ends(rows, folds, missing):
    t = np.cumsum(np.random.default_rng(rows).geometric(1 - missing, rows))
    each = [held_out(pd.DataFrame({"t": t, "y": np.sin(t)}), fold, folds=folds) for fold in range(folds)]
    assert all(0 < len(x) <= max(1, rows / 10) for x in each)
    assert len(set(together := np.concatenate(each))) == len(together)
    assert t[0] < together.min() <= together.max() < t[-1]


@pytest.mark.parametrize(
    ("inputs", "wanted", "unwanted"),
    [
        ("t", {"auto", "trees", "structural", "seasonal_naive", "interpolation", "matern32"}, {"linear_fit", "matern"}),
        ("[a,b]", {"auto", "trees", "inverse_distance", "mean"}, {"ets", "interpolation", "seasonal"}),
        ("[a,b,t]", {"auto", "trees", "linear_fit", "mean"}, {"inverse_distance", "structural"}),
    ],
)
def test_the_methods_suit_the_table(inputs, wanted, unwanted, kernelgap, monkeypatch):
    rng, t = np.random.default_rng(0), np.arange(6000 if inputs == "t" else 200)
    y = np.sin(2 * np.pi * t / 24) + rng.normal(0, 0.3, len(t))
    pd.DataFrame({"t": t, "a": rng.random(len(t)), "b": rng.random(len(t)), "y": y}).to_csv("t.csv", index=False)
    planned = []
    monkeypatch.setattr("kernelgap.cli.sweep.run_sweep", lambda jobs, *_: planned.extend(jobs))
    kernelgap(*COMPARE, f"dataset.x={inputs}", "dataset.y=y")
    methods = {job.method for job in planned}
    assert wanted <= methods
    assert not unwanted & methods
    assert len(planned) == len(methods) * len({job.config["dataset"]["fold"] for job in planned}) >= 5 * len(methods)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_from_a_table_to_the_page_to_predictions_that_say_what_was_tested(kernelgap, folder):
    name = "<script>alert(1)</script> $\\frac$"
    tides(120).rename(columns={"level": name}).to_csv("t.csv", index=False)
    swept = kernelgap(*COMPARE, "method=mean,interpolation,rbf", "dataset.holdout_size=6", "dataset.fold=range(5)")
    assert "rbf beats the trivial rivals" in swept.out
    assert "rbf held its intervals and beat the trivial rival interpolation in RMSE up to 3 days" in swept.out
    assert "Inaccurate, with an RMSE clearly above the least: interpolation" in swept.out
    kernelgap("report", "--html", "page.html")
    for file in (folder / "page.html", folder / re.search(r"^Page: +(.*)", swept.err, re.MULTILINE)[1]):
        page = Page(file.read_text())
        assert "script" not in page.tags
        assert [source[:15] for source in page.sources] == ["data:image/png;"] * 4
        for words in (name, "coverage_ood", "width_ood", "up to 3 days", shlex.join(["kernelgap", *COMPARE])):
            assert words in page.text

    def said(run_id):
        (folder / "new.csv").write_text("date\n2020-01-10 12:00\n\n2020-05-01 00:00\n2020-09-01 00:00\n")
        result = kernelgap("predict", run_id, "new.csv")
        table = pd.read_csv(io.StringIO(result.out))
        assert table["distance"].tolist() == pytest.approx([0.5, np.nan, 2, 125], nan_ok=True)
        return table["backtest"].dropna().tolist(), result.err

    final = kernelgap(*shlex.split(swept.out.split("on all the data:")[1])[1:]).run_id
    assert (words := said(final))[0] == ["held", "none", "none"]
    assert "2 of the rows have no backtest of this method on forecasts" in words[1]
    kernelgap(*COMPARE, "method=rbf", "dataset.holdout=end", "dataset.holdout_size=5", "dataset.folds=4")
    assert said(final)[0] in (["held", "held", "too far"], ["held", "failed", "too far"])
    assert said(kernelgap("rerun", final, "kernel=matern12").run_id)[0] == ["none"] * 3

    shutil.rmtree(folder / "mlruns" / "artifacts")
    assert "rbf scores best" in kernelgap("report", "--experiment=compare").out


@pytest.mark.slow
def test_intervals_that_do_not_hold_are_flagged_and_predict_says_so(kernelgap, folder):
    tides(100).to_csv("t.csv", index=False)
    sure = ("kernel=rbf", "kernel.variance=1e-4", "kernel.lengthscale=3", "model.noise_std=0.01")
    out = kernelgap(*COMPARE, *sure, "dataset.folds=4", "hydra.sweeper.methods.series=[rbf,mean]").out
    assert re.search(r"^rbf .*overconfident", out, re.MULTILINE)
    assert "To fit mean on all the data" in out
    run_id = kernelgap("dataset=csv", "dataset.path=t.csv", "dataset.holdout=none", *sure).run_id
    tides(100).drop([40, 41]).to_csv("holes.csv", index=False)
    filled = pd.read_csv(io.StringIO(kernelgap("predict", run_id, "holes.csv", "--fill", "--every=1d").out))
    assert filled["backtest"].dropna().to_dict() == {40: "failed", 41: "failed"}


@pytest.mark.slow
@pytest.mark.parametrize("inputs", ["[a,b]", "[a,b,kind]"])
def test_a_map_and_a_table_get_their_figures(inputs, kernelgap, folder):
    a, b, noise = np.random.default_rng(0).random((3, 90))
    pd.DataFrame({"a": a, "b": b, "kind": list("xyz") * 30, "y": a + b + noise / 9}).to_csv("t.csv", index=False)
    result = kernelgap(*COMPARE, f"dataset.x={inputs}", "dataset.y=y", "method=matern32", "dataset.folds=3")
    page = Page((folder / re.search(r"^Page: +(.*)", result.err, re.MULTILINE)[1]).read_text())
    assert len(page.sources) == 4
    assert ("standard deviations" if "kind" in inputs else "units of a and b") in page.text
    if "kind" in inputs:
        (folder / "new.csv").write_text("a,b,kind\n0.5,0.5,x\n0.5,0.5,new\n")
        out = kernelgap("predict", runs(folder)[0].info.run_id, "new.csv").out
        assert [line.endswith("too far") for line in out.splitlines()[1:]] == [False, True]


@pytest.mark.slow
def test_a_runs_name_says_what_varies_and_its_description_how_it_ended(kernelgap, folder):
    for place in ("north", "south"):
        (folder / place).mkdir()
        tides(20).to_csv(folder / place / "t.csv", index=False)
    paths = "dataset.path=north/t.csv,south/t.csv,lost/t.csv"
    kernelgap("-m", "dataset=csv", paths, "method=rbf", "kernel.lengthscale=2,3", ok=False)
    names = [run.info.run_name for run in runs(folder)]
    assert len(set(names)) == 6
    assert names[0] == "t.csv: rbf dataset.path=north/t.csv kernel.lengthscale=2, seed 0"
    finished, failed = (runs(folder)[place].data.tags for place in (0, -1))
    assert f"    {finished['kernelgap.command']}" in finished["mlflow.note.content"]
    assert failed["mlflow.note.content"].startswith(f"**Error**\n\n    {failed['kernelgap.error']}")


@pytest.mark.slow
def test_a_study_of_ones_own_keeps_its_methods_its_reading_and_its_secrets(kernelgap, folder):
    table = tides(60)
    table.loc[::7, "level"] = 0
    table.to_csv("t.csv", index=False)
    for group, text in {
        "experiment/mine": "# @package _global_\ndefaults: [compare]\ndataset: {path: t.csv, missing: 0, folds: 2}\n"
        "hydra: {sweeper: {params: {method: 'mean,remote'}}}\n",
        "method/remote": "_target_: remote_lab.Remote\nauth: null\n",
    }.items():
        (folder / "own" / group).parent.mkdir(parents=True)
        (folder / "own" / f"{group}.yaml").write_text(text)
    (folder / "remote_lab.py").write_text(
        "from kernelgap.methods import Rival, normal\nclass Remote(Rival):\n"
        "    def __init__(self, auth: str):\n        pass\n"
        "    def train(self, training, seed):\n        return lambda rows: normal(0 * rows.task, 99)\n"
    )
    result = kernelgap("-m", "--config-dir=own", "experiment=mine", "method.auth=hunter2hunter2")
    assert [run.data.tags["kernelgap.method"] for run in runs(folder)] == ["mean", "remote"] * 2
    assert not [file for file in folder.glob("mlruns/**/*.*") if file.is_file() and b"hunter2" in file.read_bytes()]
    kernelgap(*shlex.split(result.out.split("on all the data:")[1])[1:])
    final = runs(folder)[-1].data.metrics
    assert (final["rows_dropped"], "rmse_ood" in final) == (9, False)
