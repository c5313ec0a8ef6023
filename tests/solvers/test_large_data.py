"""What stands in for dense algebra on many rows or many tasks."""

import numpy as np
import pandas as pd
import pytest
import torch

import kernelgap as kg
from helpers import wave
from kernelgap.inference import Bayes, Optimize
from kernelgap.kernels import Category, Matern, from_formula
from kernelgap.library.fitting import check
from kernelgap.methods import ETS, GaussianProcess
from kernelgap.models import GP, grouping
from kernelgap.models.stack import Stack


def field(rows=1500, hole=0.25, seed=0):
    """A draw of a rough surface, with a round hole held out."""
    rng, kernel = np.random.default_rng(seed), Matern(1.5, 0.2, 1.0)
    table = pd.DataFrame(rng.random((rows, 2)), columns=["east", "north"])
    covariance = kernel(torch.tensor(table.to_numpy())).numpy() + 0.01 * np.eye(rows)
    table["y"] = np.linalg.cholesky(covariance) @ rng.standard_normal(rows)
    table["split"] = np.where(np.hypot(table["east"] - 0.5, table["north"] - 0.5) < hole, "ood", "train")
    return kg.from_frame(table, ["east", "north"], "y", split="split"), kernel


def test_vecchia_at_its_default_is_close_to_dense_deep_inside_a_hole():
    data, kernel = field()
    near, exact = (kg.fit(data, kernel, GP(0.0, 0.1, solver)) for solver in ("vecchia", "dense"))
    ours, dense = (fitted.predict(data.ood.x) for fitted in (near, exact))
    assert np.sqrt(np.mean(((ours["mean"] - dense["mean"]) / dense["std"]) ** 2)) < 0.2
    assert (ours["std"] / dense["std"]).between(1 - 1e-9, 1.05).all()
    scores = [kg.score(fitted, data) for fitted in (near, exact)]
    assert scores[0]["nlml_train"] == pytest.approx(scores[1]["nlml_train"], abs=0.01)
    assert scores[0]["nlml_ood"] == pytest.approx(scores[1]["nlml_ood"], abs=0.03)
    assert near.draw(data.ood.x, 300).std(1) / dense["std"].to_numpy() == pytest.approx(1, abs=0.25)
    assert (near.tags, exact.tags) == ({"solver": "vecchia", "approximate": "true"}, {"solver": "dense"})
    assert "approximate" in near.notes[0]


def test_vecchia_takes_labels_errors_and_covariates_and_is_stored(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((60, 4)), columns=["a", "b", "c", "err"]).assign(site=list("pqr") * 20)
    table["y"] = np.sin(4 * table["a"]) + table["c"] + (table["site"] == "p") + table["err"] * rng.normal(0, 1, 60)
    data = kg.from_frame(table, ["a", "b", "site"], "y", "err", covariates="c")
    kernel = Matern(lengthscale=0.5, variance=1.0).on("a", "b") * Category(1.0, 1.0, rank=0)
    models = GP(solver="dense"), GP(solver="vecchia", neighbours=60), GP(solver="vecchia", neighbours=5)
    dense, whole, few = (kg.fit(data, kernel, model, Optimize(1)) for model in models)
    pd.testing.assert_frame_equal(whole.predict(table), dense.predict(table), atol=1e-3)
    few.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(kg.load(tmp_path / "model.npz").predict(table), few.predict(table))


def test_stacked_tasks_equal_tasks_solved_one_by_one(monkeypatch):
    data, results = wave(12, tasks=30, y_err=True), []
    for fewest in (3, 10**6):
        monkeypatch.setattr(grouping, "FEWEST_STACKED", fewest)
        fitted = kg.fit(data, from_formula("matern32 + linear"), inference=Optimize(1, 5))
        assert any(isinstance(group, Stack) for group in fitted.posterior.process.groups) == (fewest == 3)
        terms = [term.std for _, term in fitted.components(data.ood).values()]
        results.append(np.r_[list(kg.score(fitted, data).values()), fitted.distribution(data.ood).mean, *terms])
    np.testing.assert_allclose(*results, rtol=1e-6)


def test_a_long_job_is_announced_with_what_would_be_quicker(capsys):
    def announced(method, data):
        check(method, data).announce("This fit")
        return capsys.readouterr().err

    data = wave(12_000, dims=2)
    assert "minutes. Quicker: model.solver=auto" in announced(
        GaussianProcess(Matern(), GP(solver="dense"), Optimize()), data
    )
    assert "Quicker: inference=optimize" in announced(GaussianProcess(Matern(), GP(), Bayes()), data)
    assert announced(GaussianProcess(Matern(), GP(), Optimize()), data) == ""
    assert "fewer tasks" in announced(ETS(), wave(30, tasks=500, even=True))
