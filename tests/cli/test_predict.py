"""A row out for each row in, right fills, and no file lost."""

import io
import shutil
import stat
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

from helpers import artifact, client, tides
from kernelgap import Holdout, KernelgapError, fit, from_frame
from kernelgap.data import Spelling, csv
from kernelgap.data.query import read_query
from kernelgap.data.steps import Step
from kernelgap.inference import Optimize
from kernelgap.kernels import RBF, Matern
from kernelgap.methods import Ensemble, storage
from kernelgap.models import GP
from kernelgap.serving import filled, predict_frame, predicted

TABLE = ("dataset=csv", "dataset.path=t.csv", "kernel=rbf")
ALL = Holdout("none")


def answer(data, file, fill=False, **options):
    query = read_query(str(file), data.training, {}, {}, same_file=False)
    result = (filled if fill else predicted)(fit(data, Matern(1.5)), query, **options)
    return pd.concat(result.blocks, ignore_index=True), " ".join(result.notes)


@pytest.mark.parametrize(
    ("content", "absent"),
    [
        ("date\n2020-03-01 05:00:00\n2020-03-01 06:00:00\n2020-03-01 07:00:00\n", [0, 0, 0]),
        ("1 Mar 2020 5:00 PM\n2 Mar 2020 5:00 PM\n", [0, 0]),
        ("date\nMarch 1, 2020\n", [0]),
        ('date\n2020-05-01\n\n2020-05-03\n""\nNA\n2020-05-02\n\n', [0, 1, 0, 1, 1, 0]),
        ("date\nNA\n2020-05-01\n", [1, 0]),
        ("id,date\n007,2020-05-03\n#REF!,2020-05-05\n#,2020-05-05\n,\n\n#9,2020-05-06\n", [0, 0, 0, 1, 0]),
    ],
)
def test_a_row_out_for_each_row_in(tmp_path, content, absent):
    (tmp_path / "q.csv").write_text(content)
    assert answer(from_frame(tides()), tmp_path / "q.csv")[0]["mean"].isna().tolist() == absent


def test_the_typical_error_stands_in_for_a_missing_one(tmp_path):
    rng, x = np.random.default_rng(0), np.arange(600.0)
    frame = pd.DataFrame({"x": x, "sd": rng.uniform(0.3, 0.7, 600)})
    frame["y"] = np.sin(x / 40) + frame["sd"] * rng.standard_normal(600)
    data, new = from_frame(frame[::2], "x", "y", "sd", holdout=ALL), frame[1::2].reset_index()
    new[["x"]].to_csv(tmp_path / "q.csv", index=False)
    table, notes = answer(data, tmp_path / "q.csv")
    assert 0.91 < new["y"].between(table["lower"], table["upper"]).mean() < 0.99
    assert (table["assumed_y_err"][0], "typical error" in notes) == (pytest.approx(0.51, abs=0.02), True)
    np.testing.assert_allclose(fit(data, Matern(1.5)).predict(new["x"])["std"], table["std"])


def test_a_fill_uses_the_rows_that_the_run_held_out(kernelgap):
    frame = tides()
    frame.assign(level=frame["level"].mask(frame.index == 30)).to_csv("t.csv", index=False)
    run_id = kernelgap(*TABLE).run_id
    result = kernelgap("predict", run_id, "t.csv", "--fill")
    row = pd.read_csv(io.StringIO(result.out)).iloc[30]
    assert (row["level"], row["std"]) == (pytest.approx(frame["level"][30], abs=0.25), pytest.approx(0.1, abs=0.05))
    advice = kernelgap("predict", run_id, "t.csv").err
    assert "held rows out" in result.err
    again = kernelgap(*advice.partition("To fit them all: kernelgap ")[2].strip(".\n").split()).run_id
    assert "held rows out" not in kernelgap("predict", again, "t.csv").err


def test_further_values_give_the_textbook_posterior():
    frame, parts = tides(), (RBF(3.0, 1.0), GP(0.0, 0.1))
    whole = from_frame(frame, holdout=ALL)
    given = fit(from_frame(frame[:40], holdout=ALL), *parts).condition(whole.rows[20:])
    pd.testing.assert_frame_equal(given.predict(whole.rows.x + 0.5), fit(whole, *parts).predict(whole.rows.x + 0.5))


@pytest.mark.parametrize(
    ("x", "every"),
    [
        (pd.date_range("2020-01-01", periods=60, freq="h"), "1h"),
        (pd.date_range("2020-01-01", periods=60, freq="10min", tz="UTC"), "10min"),
        (pd.date_range("2020-01-01", periods=60, freq="MS"), "1month"),
        (pd.date_range("2020-01-01", periods=60, freq="QE"), "3month"),
        (np.arange(60) / 10, "0.1"),
    ],
)
def test_absent_rows_are_counted_and_filled_on_request(tmp_path, x, every):
    whole = pd.concat([tides().assign(date=x, site=site, id=range(60)) for site in "ab"], ignore_index=True)
    absent = [5, 20, 21, 22, 70]
    whole.drop(absent).to_csv(tmp_path / "t.csv", index=False)
    data = csv(str(tmp_path / "t.csv"), "date", "level", task="site", holdout=ALL)
    assert f"lacks 5 of them. --every {every} " in answer(data, tmp_path / "t.csv", fill=True)[1]
    table = answer(data, tmp_path / "t.csv", fill=True, every=every)[0]
    assert (table["date"].tolist(), table["site"].tolist()) == (whole["date"].tolist(), whole["site"].tolist())
    assert table.index[table["filled"]].tolist() == absent
    np.testing.assert_allclose(table["level"], whole["level"], atol=0.5)


def test_uneven_rows_have_no_step_and_a_step_needs_its_unit():
    assert Step.usual([np.random.default_rng(0).uniform(0, 100, 200)], dates=False) is None
    for text, dates in (("1", True), ("1m", True), ("0h", True), ("1h", False)):
        with pytest.raises(KernelgapError, match="is no step"):
            Step.parse(text, dates)


def test_a_joined_time_is_read_from_its_parts_or_whole(tmp_path):
    frame = pd.DataFrame({"year": 2020, "month": [1, 2, 3, 5, 6, 7], "y": [1, 2, None, 5, 6, 7]})
    data = from_frame(frame, time=["year", "month"], holdout=ALL)
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert list(answer(data, tmp_path / "t.csv", fill=True)[0])[:4] == ["year", "month", "y", "filled"]
    table = answer(data, tmp_path / "t.csv", fill=True, every="1month")[0]
    assert table["time"].dt.month.tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert predict_frame(fit(data, Matern(1.5)), data.columns, table)["mean"][3] == pytest.approx(table["y"][3])


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", None])
def test_dates_are_read_as_training_read_them(date_format):
    frame = tides().assign(date=lambda each: each["date"].dt.strftime("%d/%m/%Y"))
    data = from_frame(frame, spelling=Spelling(date_format=date_format))

    def read(cell):
        return predict_frame(fit(data, RBF(3.0, 1.0)), data.columns, pd.DataFrame({"date": [cell]}))["date"][0]

    assert read("03/02/2020") == read("2020-02-03") == pd.Timestamp(2020, 2, 3)
    with pytest.raises(KernelgapError, match="with the day first"):
        read("02/13/2020")


def test_output_keeps_modes_and_text_follows_its_name_and_overwrites_no_data(kernelgap, folder, monkeypatch):
    tides().assign(id="007", note="=1+1", n=2).to_csv("t.csv", index=False)
    shutil.copy("t.csv", "new.csv")
    predict = (
        "predict",
        kernelgap(*TABLE, "dataset.x=date", "dataset.y=level").run_id,
        "new.csv",
        "--fill",
        "--output",
    )
    Path("link.csv").symlink_to("t.csv")
    for name in ("t.csv", "link.csv", "new.csv", "mlruns/mlflow.db"):
        assert "would overwrite" in kernelgap(*predict, name, ok=False).err
    assert "would overwrite" in kernelgap("report", "--markdown", "t.csv", ok=False).err
    assert "cannot be written" in kernelgap(*predict, "out.json", ok=False).err
    Path("out.csv").touch(0o600)
    readers = {"out.csv": pd.read_csv, "out.csv.gz": pd.read_csv, "out.zip": pd.read_csv, "out.tsv": pd.read_table}
    for name, read in (readers | {"out.parquet": pd.read_parquet, "out.xlsx": pd.read_excel}).items():
        kernelgap(*predict, name)
        assert read(name)[["level", "n"]].equals(pd.read_csv("t.csv")[["level", "n"]])
    assert stat.S_IMODE(Path("out.csv").stat().st_mode) == 0o600
    cells = load_workbook("out.xlsx").active[2][2:4]
    assert [(cell.value, cell.data_type) for cell in cells] == [("007", "s"), ("=1+1", "s")]
    (folder / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    words = (*predict[:2], "../new.csv", "--tracking-uri", "sqlite:///../mlruns/mlflow.db", "--output", "../t.csv")
    assert "training file" in kernelgap(*words, ok=False).err


@pytest.mark.parametrize(("kernel", "solver"), [(RBF(), "dense"), (Matern(0.5), "dense"), (Matern(1.5), "state_space")])
def test_draws_without_noise_pass_through_the_data(kernel, solver):
    data = from_frame(tides(30), holdout=ALL)
    posterior = fit(data, kernel, GP(noise_std=0.0, solver=solver), Optimize())
    between = data.rows.x[:1] - 0.5
    draws = posterior.draw(np.r_[data.rows.x, between, between], 2000)
    np.testing.assert_allclose(draws[:30] - data.rows.y[:, None], 0, atol=1e-5)
    np.testing.assert_allclose(draws[30], draws[31], atol=1e-5)
    assert draws[30].std() == pytest.approx(posterior.predict(between)["std"][0], rel=0.06)


def test_a_damaged_model_is_one_line(kernelgap, folder):
    file = artifact(folder, run_id := kernelgap("kernel=rbf").run_id, storage.FILE)
    for content in (file.read_bytes()[:900], b"", b"text"):
        file.write_bytes(content)
        client(folder).log_artifact(run_id, str(file))
        assert kernelgap("predict", run_id, "a.csv", ok=False).err.endswith("is damaged, or is no kernelgap model\n")


@pytest.mark.slow
def test_an_exported_kernel_from_a_package_loads_without_it(kernelgap, shell, folder):
    files = {
        "mylab/__init__.py": "from mylab.units import ONE\n",
        "mylab/units.py": "ONE = 1\n",
        "mylab/private.csv": "",
        "mylab/kernels.py": "from kernelgap.kernels import Stationary\nfrom . import ONE\n"
        "class Cauchy(Stationary):\n    def profile(self, r, values):\n        return ONE / (1 + r**2)\n",
        "kernel/cauchy.yaml": "_target_: mylab.kernels.Cauchy\n",
    }
    for name, text in files.items():
        (folder / "own" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "own" / name).write_text(text)
    run_id = kernelgap("--config-dir=own", "kernel=cauchy").run_id
    kernelgap("export", run_id, "--trust", "--config-dir=own")
    shutil.rmtree("own")
    for name in [name for name in sys.modules if name.startswith("mylab")]:
        del sys.modules[name]
    model, own = artifact(folder, run_id, "pyfunc"), pd.read_csv(artifact(folder, run_id, "predictions.csv"))
    program = (
        f"import mlflow; print(mlflow.pyfunc.load_model({str(model)!r}).predict({{'x': [{own['x'][0]}]}})['mean'][0])"
    )
    assert float(shell("-c", program, program="python").out) == pytest.approx(own["mean"][0])
    assert not list(model.rglob("private.csv"))


def test_a_short_record_is_judged_by_what_training_saw(tmp_path):
    frame = tides().assign(level=lambda each: (10 + each["level"]).mask(each.index % 9 == 4, -200))
    (tmp_path / "t.csv").write_text("date,level\n2020-03-01,10.6\n2020-03-02,-200\n2020-03-03,\n2020-03-04,-999\n")
    table = answer(from_frame(frame, holdout=ALL), tmp_path / "t.csv", fill=True)[0]
    assert (table["filled"].sum(), table["level"].min() > 8) == (3, True)


def test_a_clock_is_padded_by_its_format_and_no_row_is_skipped_unasked(tmp_path):
    frame = pd.DataFrame({"day": "2020-01-01", "hhmm": [0, 30, 100, 130, 200], "y": [1.0, 2, 3, 2, 1]})
    data = from_frame(frame, time=["day", "hhmm"], holdout=ALL, spelling=Spelling(date_format="%Y-%m-%d %H%M"))
    np.testing.assert_allclose(np.diff(data.rows.x[:, 0]) * 48, 1)
    (file := tmp_path / "q.csv").write_text("day,hhmm\n2020-01-02,15\n2020-01-02,30\n2020-01-02,45\n")
    assert len(read_query(str(file), data.training, {"skip_footer": 2}, {}, same_file=False).rows) == 3
    assert read_query(str(file), data.training, {}, {"skip_footer": 2}, False).rows.x % 1 * 96 == pytest.approx(1)


def test_ahead_and_quantiles(kernelgap):
    pd.DataFrame({"month": pd.date_range("2020-01", periods=30, freq="ME"), "y": np.arange(30) % 5}).to_csv(
        "t.csv", index=False
    )
    out = kernelgap("predict", kernelgap(*TABLE, "method=rbf").run_id, "--ahead", 3, "--quantiles", "0.025,0.5").out
    table = pd.read_csv(io.StringIO(out))
    assert table["month"].tolist() == ["2022-07-31", "2022-08-31", "2022-09-30"]
    np.testing.assert_allclose(table[["q0.025", "q0.5"]], table[["lower", "mean"]])


def test_predictions_come_with_the_fits_notes_and_name_new_labels(tmp_path):
    frame = pd.DataFrame({"x": range(30), "kind": ["a", "b"] * 15, "y": np.sin(np.arange(30))})
    fitted = fit(data := from_frame(frame, ["x", "kind"], "y"), Ensemble(iterations=1))
    (tmp_path / "q.csv").write_text("x,kind\n1,a\n2,c\n")
    on_rows, on_fit = predicted(fitted, read_query(str(tmp_path / "q.csv"), data.training, {}, {}, False)).notes
    assert on_rows == "1 of the rows have a label that the fit never saw"
    assert on_fit.startswith("in the fit, the training rows are not fitted")
