"""One suite of checks over every method, and the rivals against their libraries."""

import pickle
from dataclasses import replace

import gpytorch
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

import kernelgap as kg
from helpers import artifact, runs, tides, wave
from kernelgap.data import airline, nile, sunspots
from kernelgap.data.cycles import cycles_of
from kernelgap.evaluation.predictions import predictions
from kernelgap.inference import Bayes, Optimize
from kernelgap.kernels import RBF, Matern, Periodic
from kernelgap.methods import BNN, ETS, DeepGP, Ensemble, Estimator, GaussianProcess, SeasonalNaive, Structural, Trees
from kernelgap.methods.rivals import ets
from kernelgap.models import DCT, GP, StudentT

ALL = kg.Holdout("none")
METHODS = {
    "sum": GaussianProcess(Matern(0.5) + Periodic(365.25) * gpytorch.kernels.RQKernel(), inference=Optimize(1, 20)),
    "bayes": GaussianProcess(RBF(), StudentT(), Bayes(samples=10, budget=1)),
    "t_dct": GaussianProcess(Matern(1.5), DCT(nodes=30, df=4.0), Optimize(1)),
    "seasonal_naive": SeasonalNaive(),
    "ets": ETS(),
    "structural": Structural(),
    "trees": Trees(iterations=30),
    "ensemble": Ensemble(width=8, iterations=40),
    "bnn": BNN(1, width=8, iterations=16),
    "deep_gp": DeepGP(inducing=8, iterations=15),
    "pipeline": Estimator(make_pipeline(PolynomialFeatures(2), Ridge())),
}


def monthly(rows=84, seed=0):
    month = np.arange(rows)
    sales = np.exp(
        3 + 0.01 * month + 0.3 * np.sin(month * np.pi / 6) + np.random.default_rng(seed).normal(0, 0.04, rows)
    )
    return pd.DataFrame({"month": pd.date_range("2010-01", periods=rows, freq="MS"), "sales": sales})


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_a_method_is_consistent_with_itself_and_survives_storage(method, tmp_path):
    table = monthly()
    data = kg.from_frame(table, holdout=kg.Holdout("end", 12))
    blind = replace(data, rows=replace(data.rows, y=np.where(data.split > 0, 0.0, data.rows.y)))
    fitted = kg.fit(blind, method, seed=1)
    asked = table[::-1].set_axis(range(100, 184))
    predicted = fitted.predict(asked, quantiles=[0.5])
    assert predicted.index.equals(asked.index)
    pd.testing.assert_frame_equal(kg.fit(data, method, seed=1).predict(asked, quantiles=[0.5]), predicted)
    fitted.save(tmp_path / "model.npz")
    for copy in (kg.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fitted))):
        pd.testing.assert_frame_equal(copy.predict(asked, quantiles=[0.5]), predicted)

    row, last = predictions(fitted, data).iloc[-1], data.ood[-1:]
    one = fitted.distribution(last)

    def integral(function, start=-np.inf, stop=np.inf):
        start, stop = max(start, row["mean"] - 60 * row["std"]), min(stop, row["mean"] + 60 * row["std"])
        grid = np.linspace(start, stop, 601)
        return integrate.simpson([function(np.array([each]))[0] for each in grid], x=grid)

    assert integral(lambda y: np.exp(one.log_prob(y)), row["lower"], row["upper"]) == pytest.approx(0.95, abs=1e-3)
    below, above = (
        integral(lambda y: one.cdf(y) ** 2, stop=row["y"]),
        integral(lambda y: (1 - one.cdf(y)) ** 2, row["y"]),
    )
    assert row["crps"] == pytest.approx(below + above, rel=2e-3)
    draws = fitted.draw(table[-1:], 600)[0]
    assert stats.kstest(draws, lambda y: np.array([one.cdf(np.array([each]))[0] for each in y])).pvalue > 1e-3
    assert fitted.condition(data.ood[:11]).distribution(last).std[0] < 1.3 * row["std"]


@pytest.mark.parametrize("holdout", ["gap", "end"])
@pytest.mark.parametrize("name", ["seasonal_naive", "ets", "structural", "trees"])
def test_a_rival_learns_the_year_from_the_dates_with_intervals_that_hold(name, holdout):
    frame = pd.concat([monthly(seed=seed).assign(shop=seed) for seed in range(2)])
    data = kg.from_frame(frame, "month", "sales", task="shop", holdout=kg.Holdout(holdout, 12))
    scores = kg.score(kg.fit(data, METHODS[name]), data)
    assert scores["rmse_ood"] < (0.8 if name in ("seasonal_naive", "trees") else 0.5) * data.ood.y.std()
    assert scores["coverage_ood"] >= 0.75
    assert "nlml_ood" not in scores


def test_seasonal_naive_is_last_years_value_with_a_random_walks_spread():
    table = monthly()
    predicted = kg.fit(kg.from_frame(table[:60], holdout=ALL), SeasonalNaive()).predict(table[60:])
    step = np.sqrt((table["sales"][:60].diff(12) ** 2).mean())
    np.testing.assert_allclose(predicted["mean"], np.tile(table["sales"][48:60], 2))
    np.testing.assert_allclose(predicted["std"], step * np.repeat([1, 2], 12) ** 0.5)


@pytest.mark.parametrize("trend", [None, "damped", "straight"])
def test_ets_forecasts_are_statsmodels_own(trend):
    result = ets._model(y := np.log(monthly()["sales"]), trend, 12, True).smooth(
        [0.4, *[0.1] * bool(trend), 0.2, *[0.9] * (trend == "damped"), 3, *[0.01] * bool(trend), *np.zeros(12)]
    )
    states = type("States", (), {name: np.asarray(getattr(result, name, y)) for name in ("level", "slope", "season")})
    ours = ets._Smoothed(
        states, dict(zip(result.param_names, result.params, strict=True)), 12, result.mse, np.arange(84)
    )
    theirs = result.get_prediction(84, 113)
    np.testing.assert_allclose(
        ours.forecast(np.arange(84, 114)), [theirs.predicted_mean, theirs.forecast_variance**0.5]
    )


def test_backtested_intervals_grow_into_a_gap_and_hold():
    coverages = []
    for seed in range(6):
        data = kg.from_frame({"t": range(300), "y": np.random.default_rng(seed).normal(size=300).cumsum()})
        table = predictions(kg.fit(data, Trees(iterations=15)), data).query("split == 'ood'")
        coverages.append(table["y"].between(table["lower"], table["upper"]).mean())
        assert table["std"].iloc[30] > 1.5 * table["std"].iloc[0]
    assert np.mean(coverages) > 0.85


def test_cycles_are_found_where_there_are_some():
    rng = np.random.default_rng(0)

    def cycles(y, x=None):
        return cycles_of(kg.from_frame({"x": range(len(y)) if x is None else x, "y": y}, holdout=ALL).training, None, 2)

    assert cycles(np.resize([5, 1, 1, 1, 4, 1, 0], 120) + rng.normal(size=120).cumsum() / 3) == [7]
    assert cycles(rng.normal(size=24 * 30), pd.date_range("2020", periods=24 * 30, freq="h")) == [1, 7]
    assert any(10 < each < 12 for each in cycles_of(sunspots(ALL).training, None, 2))
    assert cycles_of(nile(ALL).training, None, 2) == []
    assert sum(bool(cycles(rng.normal(size=150).cumsum())) + bool(cycles(rng.normal(size=150))) for _ in range(40)) <= 2


def test_distance_is_in_the_datas_units_or_in_standard_deviations():
    for dims in (1, 2, 3):
        data = wave(30, dims)
        unit = data.train.x.std(0) if dims == 3 else 1
        expected = np.linalg.norm((data.rows.x[:, None] - data.train.x) / unit, axis=2).min(1)
        np.testing.assert_allclose(predictions(kg.fit(data, RBF(1.0, 1.0)), data)["distance"], expected)


def test_an_optimised_interval_is_the_textbook_one():
    y = np.random.default_rng(0).normal(5, 2, 400)
    summary = kg.fit(kg.from_frame({"x": range(400), "y": y}, holdout=ALL), "flat", inference=Optimize()).summary()
    np.testing.assert_allclose(summary.loc["mean"], y.mean() + np.array([0, -1.96, 1.96]) * y.std() / 20, rtol=1e-4)
    np.testing.assert_allclose(
        summary.loc["noise_std"], y.std() * np.exp(np.array([0, -1.96, 1.96]) / 800**0.5), rtol=1e-3
    )


def test_the_regressor_passes_scikit_learns_checks_and_takes_dates_and_labels():
    check_estimator(kg.Regressor(RBF(), GP(), Optimize(1, 30)), on_skip=None)
    table = tides().assign(site=["a", "b"] * 30)
    assert (
        kg.Regressor(RBF()).fit(table[["date", "site"]], table["level"]).score(table[["date", "site"]], table["level"])
        > 0.9
    )


@pytest.mark.slow
def test_rivals_and_formulas_are_swept_rerun_and_predicted_from(kernelgap, folder):
    monthly(48).to_csv("t.csv", index=False)
    (folder / "own" / "method").mkdir(parents=True)
    (folder / "own" / "method" / "ridge.yaml").write_text("_target_: sklearn.linear_model.Ridge\nalpha: 0.1\n")
    table = ("-m", "--config-dir=own", "dataset=csv", "dataset.path=t.csv", "dataset.holdout=end")
    out = kernelgap(*table, "method=seasonal_naive,ridge,rbf", "method.period=365.25", "kernel.variance=9").out
    assert "No kernel beats the" in out
    out = kernelgap(*table, "kernel.formula=matern12 + periodic(month, period=year),linear").out
    assert "matern12 + periodic(month, period=year)" in out
    _, ridge, _, formula, _ = (run.info.run_id for run in runs(folder))
    assert artifact(folder, formula, "components.png").stat().st_size > 10_000
    assert "periodic.lengthscale" in pd.read_csv(artifact(folder, formula, "hyperparameters.csv"))["name"].tolist()
    for run_id in (ridge, formula):
        assert "Reproduced" in kernelgap("rerun", run_id).out
        kernelgap("predict", run_id, "t.csv", "--output", "out.csv")
        own = pd.read_csv(artifact(folder, run_id, "predictions.csv"))
        np.testing.assert_allclose(pd.read_csv("out.csv")["upper"], own["upper"])
    kernelgap("rerun", ridge, "kernel=rbf")
    kernelgap("rerun", formula, "method=seasonal_naive")
    assert [run.data.tags["kernelgap.method"] for run in runs(folder)[-2:]] == ["rbf gp auto", "seasonal_naive"]


def test_structural_keeps_its_doubt_in_a_gap_near_the_start():
    data = airline(kg.Holdout("gap", holdout_from="1949-03", holdout_to="1950-04"))
    predicted = kg.fit(data, Structural()).predict(data.ood.x)
    assert 1 < predicted["std"].min() <= predicted["std"].max() < 60
