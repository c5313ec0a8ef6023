"""The benchmark of in-between uncertainty, and its table."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import kernelgap as kg
from helpers import runs


def table(inputs, rows=45):
    x = np.random.default_rng(inputs).random((rows, inputs)).round(2)
    return pd.DataFrame(x).add_prefix("x").assign(y=x.sum(1) + np.random.default_rng(0).normal(0, 0.02, rows))


def test_each_split_is_the_middle_third_of_the_rows_by_one_numeric_input():
    frame = table(9).assign(kind=list("abc") * 15, fixed=1.0)[["kind", "fixed", *table(9)]]
    for fold in (0, 8):
        data = kg.from_frame(frame, "*", -1, holdout=kg.Holdout("thirds", fold=fold))
        assert sorted(data.ood.y) == sorted(frame.sort_values(f"x{fold}", kind="stable")["y"][15:30])
    with pytest.raises(kg.KernelgapError, match="there are 9"):
        kg.from_frame(frame, "*", -1, holdout=kg.Holdout("thirds", fold=9))


def test_a_third_that_is_no_gap_says_so():
    frame = table(2).assign(x1=[0, 1, 1] * 15)
    gap, none = (kg.from_frame(frame, "*", "y", holdout=kg.Holdout("thirds", fold=fold)).notes for fold in (0, 1))
    assert (gap, "'x1' is no gap" in none[0]) == ((), True)


def test_a_pattern_takes_the_columns_without_another_role_unless_one_has_its_name():
    frame = table(3).assign(note=1.0)
    assert kg.from_frame(frame, "X*", "x1", covariates=["x0"]).columns.x == ("x2",)
    assert kg.from_frame(frame.rename(columns={"x1": "x*"}), "x*", "y").columns.x == ("x*",)


def test_splits_are_pooled_into_a_table_for_a_paper(kernelgap, folder):
    table(3).to_csv("a_1.csv", index=False)
    table(4).to_csv("b%.csv", index=False)
    words = ("experiment=gap_splits", "dataset.path=a_1.csv,b%.csv", "dataset.y=y", "method=linear_fit,mean")
    assert "mean rank" in kernelgap("-m", *words).out
    assert len(runs(folder, "FINISHED")) == 2 * (3 + 4)
    kernelgap("report", "--latex", "t.tex", "--csv", "t.csv")
    own = [run.data.metrics["diag_nlml_ood"] for run in runs(folder) if run.info.run_name.startswith("a_1.csv: mean")]
    pooled = pd.read_csv("t.csv").set_index(["data", "method"]).loc[("a_1.csv", "mean")]
    expected = [np.mean(own), pd.Series(own).sem(), 2]
    assert pooled[["diag_nlml_ood", "diag_nlml_ood_se", "mean_rank"]].tolist() == pytest.approx(expected)
    header, best, worst = re.findall(r"^(.* & .*) \\\\$", latex := (folder / "t.tex").read_text(), re.MULTILINE)
    assert header == r"method & a\_1 & b\% & mean rank"
    assert (best.count("mathbf"), worst.count("mathbf"), best.count("dagger"), worst.count("dagger")) == (2, 0, 0, 2)
    if shutil.which("pdflatex"):
        (folder / "paper.tex").write_text(
            rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{latex}\end{{document}}"
        )
        subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
    assert "distance" in kernelgap("predict", runs(folder)[0].info.run_id, "a_1.csv").out


@pytest.mark.slow
def test_two_targets_of_one_file_are_told_apart_by_name(kernelgap):
    table(1).assign(z=lambda frame: -frame["y"], flat=1.0).to_csv("t.csv", index=False)
    words = ("-m", "experiment=gap_splits", "dataset.path=t.csv", "dataset.x=x0", "method=mean")
    assert {"y", "z"} == set(re.findall(r"t.csv dataset.y=(\w)", kernelgap(*words, "dataset.y=y,flat,z").out))
    assert "'flat' never varies" in kernelgap(*words, "dataset.y=flat", ok=False).err
