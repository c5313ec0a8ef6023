"""Cases in which a fit once looked sound and was not."""

import gpytorch
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import PoissonRegressor

import kernelgap as kg
from helpers import tides
from kernelgap.inference import Optimize
from kernelgap.kernels import RBF, Foreign, Linear, Matern, Periodic, Product
from kernelgap.methods import ETS, Estimator, Structural, Trees
from kernelgap.models import GP

RNG = np.random.default_rng(0)
T = np.arange(72.0)


def series(y, holdout="none"):
    return kg.from_frame(pd.DataFrame({"t": T, "y": y}), holdout=kg.Holdout(holdout))


WAVE = 500 + 200 * np.sin(2 * np.pi * T / 12) + 10 * RNG.standard_normal(len(T))


def test_a_product_infers_a_variance_when_a_gpytorch_factor_holds_its_own():
    envelope = Foreign(gpytorch.kernels.RBFKernel(), lengthscale=500.0, variance=1.0)
    fitted = kg.fit(series(WAVE), Product(envelope=envelope, season=Periodic()))
    assert fitted.hyperparameters["season.variance"] > 1000


def test_a_product_learns_every_slope_whatever_the_order():
    frame = pd.DataFrame(RNG.standard_normal((60, 3)), columns=["t", "a", "b"]).eval("y = 7 * a + 0.1 * sin(9 * t)")
    data = kg.from_frame(frame, x="t", y="y", covariates=["a", "b"], holdout=kg.Holdout("none"))
    found = kg.fit(data, RBF().on("t") * Linear().on("a", "b")).hyperparameters
    assert found["rbf.variance"] == 1
    assert found["linear.variance.a"] > 100 * found["linear.variance.b"]


def test_a_named_product_takes_bounds_on_both_variances():
    bounded = kg.Inferred(low=1, high=1000)
    found = kg.fit(series(WAVE), Product(a=RBF(variance=bounded), b=Periodic(variance=bounded))).hyperparameters
    assert found["a.variance"] * found["b.variance"] > 1000


def test_a_users_kernel_may_name_itself():
    class Named(RBF):
        def __init__(self):
            self.name = "mine"
            super().__init__()

    assert "mine.variance" in (Named() + RBF()).hyperparameters


def test_names_are_refused_where_there_are_none():
    with pytest.raises(kg.KernelgapError, match="no names"):
        RBF(1.0, 1.0).on("b")(torch.eye(2))
    frame = pd.DataFrame({"t": T, "kind": T % 3 + 1, "y": WAVE})
    fitted = kg.fit(kg.from_frame(frame, x="t", y="y", covariates=["kind"], categories=["kind"]), RBF())
    with pytest.raises(kg.KernelgapError, match="takes a DataFrame"):
        fitted.predict(np.array([[3.0, 1.0]]))


@pytest.mark.parametrize("rival", [ETS, Structural])
def test_a_period_too_long_for_the_record_is_refused(rival):
    with pytest.raises(kg.KernelgapError, match="2 times"):
        kg.fit(series(WAVE), rival(period=50))


def test_ets_keeps_a_season_across_a_gap():
    data = series(WAVE + 40 * np.random.default_rng(1).standard_normal(len(T)), "gap")
    assert kg.fit(data, ETS()).hyperparameters["period"] == pytest.approx(12)


def test_ets_does_not_explode_on_a_wild_positive_series():
    y = np.exp(5 + np.random.default_rng(2).standard_normal(len(T)).cumsum() * 0.7)
    assert kg.fit(series(y), ETS()).predict([100.0])["mean"].item() < 3 * y.max()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "regressor", [PoissonRegressor(alpha=0), GaussianProcessRegressor(kernels.RBF() + kernels.WhiteKernel())]
)
def test_regressors_with_positive_targets_or_nested_arguments(regressor, tmp_path):
    kg.fit(series(WAVE), Estimator(regressor, period=12)).save(tmp_path / "model.npz")
    assert np.abs(kg.load(tmp_path / "model.npz").predict(T)["mean"] - WAVE).mean() < 30


def test_a_rivals_interval_widens_for_a_missing_covariate_or_a_new_label():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(300), "light": rng.random(300), "site": rng.choice(["a", "b"], 300)})
    table["y"] = 10 * table["light"] + 6 * (table["site"] == "a") + 0.1 * rng.standard_normal(300)
    fitted = kg.fit(kg.from_frame(table, "x", "y", covariates=["light", "site"]), Trees(iterations=60))
    asked = pd.DataFrame({"x": 0.1, "light": [0.5, np.nan, 0.5], "site": ["a", "a", "new"]})
    known, missing, new = fitted.predict(asked)["std"]
    assert known < 0.6
    assert min(missing, new) > 2.5


@pytest.mark.parametrize(
    "named", [(), (Matern(1.5), GP(outliers=True, calibrate=True), Optimize())], ids=["auto", "gp"]
)
def test_further_rows_leave_a_stored_fit_its_notes_and_findings(named, tmp_path):
    frame = tides(80)
    frame.loc[10, "level"] = 900.0
    fitted = kg.fit(data := kg.from_frame(frame), *named)
    fitted.save(tmp_path / "model.npz")
    given = kg.load(tmp_path / "model.npz").condition(data.ood)
    assert fitted.notes
    assert fitted.findings
    assert (given.notes, given.findings) == (fitted.notes, fitted.findings)
