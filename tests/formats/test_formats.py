"""What a release stored must open, whole, in every later one. The files beside this are never rewritten."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from kernelgap import KernelgapError
from kernelgap.evaluation.grouping import group_runs
from kernelgap.evaluation.ranking import rank
from kernelgap.methods import storage
from kernelgap.methods.building import Experiment, check_trusted
from kernelgap.serving import predict_frame

RUNS = sorted(each.parent for each in Path(__file__).parent.glob("*/*/model.npz"))
every_run = pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")


def test_the_current_format_has_examples():
    assert str(storage.FORMAT) in {run.parent.name for run in RUNS}


@every_run
def test_a_stored_model_predicts_what_it_did(run):
    model, table = storage.load(run / "model.npz"), pd.read_csv(run / "predictions.csv")
    predicted, spreads = predict_frame(model, model.columns, table), ["std", "std_latent"]
    np.testing.assert_allclose(predicted["mean"], table["mean"], rtol=1e-6, atol=1e-8)
    # A variance is a difference of large numbers, whose last bits depend on the linear algebra library.
    np.testing.assert_allclose(predicted[spreads] ** 2, table[spreads] ** 2, rtol=2e-6, atol=1e-10)


@every_run
def test_a_stored_config_still_builds(run):
    config = yaml.safe_load((run / "config.yaml").read_text())
    check_trusted(config)
    assert Experiment.of(config).seed == config["seed"]


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    np.savez(tmp_path / "model.npz", description=np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8))
    with pytest.raises(KernelgapError, match="Upgrade"):
        storage.load(tmp_path / "model.npz")


def test_runs_of_format_1_are_grouped_and_ranked_as_that_release_did():
    """The runs mix generators, a user's own, files, folds, a changed file, a repeat and a failure."""
    folder = Path(__file__).parent / "1" / "runs"
    runs = pd.DataFrame(map(json.loads, (folder / "runs.jsonl").read_text().splitlines()))
    table = pd.concat({each.data: each.table for each in rank(group_runs(runs))}, names=["data"]).reset_index()
    expected = pd.read_csv(folder / "report.csv")
    assert not (
        table["interval"] < 0.999 * expected.pop("interval")
    ).any()  # among three methods or more, ours are wider
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False)
