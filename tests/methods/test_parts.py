"""Warps, outliers, varying noise and calibration, on named kernels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import kernelgap as kg
from helpers import gram, wave
from kernelgap.inference import AutoInference, Bayes, Optimize
from kernelgap.kernels import FKL, RBF, Matern, from_formula
from kernelgap.models import DCT, GP
from kernelgap.models.warp import Warp
from kernelgap.observations import Observations

ALL = kg.Holdout("none")
KERNEL = Matern(1.5, 2.0, 0.5)


def table_of(x, y, **more):
    return kg.from_frame(pd.DataFrame({"x": x, "y": y, **more}), "x", "y", holdout=ALL)


@pytest.mark.parametrize("solver", ["dense", "state_space"])
@pytest.mark.parametrize(
    ("warp", "forward", "slope"), [("log", np.log, lambda y: 1 / y), ("sqrt", np.sqrt, lambda y: 0.5 / y**0.5)]
)
def test_a_warp_is_the_plain_gp_on_the_warped_values_with_the_jacobian(solver, warp, forward, slope):
    data = wave(40)
    data = replace(data, rows=replace(data.rows, y=np.exp(data.rows.y / 2 + 2)))
    by_hand = replace(data, rows=replace(data.rows, y=forward(data.rows.y)))
    ours, plain = kg.fit(data, KERNEL, GP(3.0, 0.2, solver, warp=warp)), kg.fit(by_hand, KERNEL, GP(3.0, 0.2))
    scores, expected = kg.score(ours, data), kg.score(plain, by_hand)
    for name, rows in (("nlml_train", data.train), ("nlml_ood", data.ood), ("diag_nlml_ood", data.ood)):
        assert scores[name] == pytest.approx(expected[name] - np.log(slope(rows.y)).mean())
    predicted, latent = ours.predict(data.ood.x), plain.predict(data.ood.x)
    np.testing.assert_allclose(forward(predicted[["lower", "upper"]]), latent[["lower", "upper"]])
    mean, variance = latent["mean"], latent["std"] ** 2
    np.testing.assert_allclose(
        predicted["mean"], np.exp(mean + variance / 2) if warp == "log" else mean**2 + variance, rtol=1e-4
    )
    draws = ours.draw(data.ood.x[:1], 4000)[0]
    assert stats.kstest(forward(draws), stats.norm(mean[0], variance[0] ** 0.5).cdf).pvalue > 1e-3
    half_spread = np.abs(draws - draws[::-1]).mean() / 2
    assert ours.distribution(data.ood[:1]).crps(data.ood.y[:1])[0] == pytest.approx(
        np.abs(draws - data.ood.y[0]).mean() - half_spread, rel=0.1
    )


@given(seed=st.integers(0, 99), power=st.floats(0.01, 1.4), kind=st.sampled_from(["positive", "zeros", "signed"]))
def test_a_warp_rises_has_its_slope_and_is_undone(seed, power, kind):
    y = np.sort(np.random.default_rng(seed).lognormal(size=20))
    y = {"positive": y, "zeros": (y - y[3]).clip(0), "signed": y - y[9] - 0.01}[kind]
    warp = Warp.of("boxcox", Observations.of(y, y)).at(np.zeros(20, int))
    (w, log_slope), above = warp.of_arrays(y, np.array(power)), warp.of_arrays(y + 1e-7, np.array(power))[0]
    np.testing.assert_allclose((above - w) / 1e-7, np.exp(log_slope), rtol=1e-3)
    np.testing.assert_allclose(warp.inverse(w, np.array(power)), y, atol=1e-9)


def test_a_learned_power_is_scipys_and_its_intervals_stay_above_zero():
    y = np.random.default_rng(0).gamma(1.2, size=300)
    fitted = kg.fit(table_of(range(300), y), "flat", GP(warp="boxcox"), Optimize())
    assert fitted.hyperparameters["warp_power"] == pytest.approx(stats.boxcox(y)[1], abs=1e-3)
    dry = kg.fit(table_of(range(300), (y - 1).clip(0)), RBF(), GP(warp="sqrt"))
    distribution = dry.distribution(Observations.of([400.0]))
    assert distribution.quantile(0.025) == 0 < distribution.quantile(0.975)
    assert dry.draw([400.0], 200).min() == 0


def test_known_errors_follow_the_warps_slope():
    data = wave(30, y_err=True)
    rows = replace(data.train, y=np.exp(data.train.y / 2))
    fitted = kg.fit(kg.data.Dataset(rows, np.zeros(len(rows), int)), KERNEL, GP(0.0, 0.1, warp="log"))
    covariance = gram(KERNEL, rows.x) + np.diag(0.01 + (rows.y_err / rows.y) ** 2)
    expected = stats.multivariate_normal(cov=covariance).logpdf(np.log(rows.y)) - np.log(rows.y).sum()
    assert fitted.log_evidence().item() == pytest.approx(expected)


def test_an_outlier_is_named_and_leaves_the_band_of_the_clean_record():
    rng, x = np.random.default_rng(0), np.arange(120.0)
    y = 20 + 8 * np.sin(x / 5) + rng.normal(size=120)
    spoiled = np.where(x == 70, 1048, np.where(x == 30, y + 12, y))
    plain, clean = (kg.fit(table_of(x, y), Matern(1.5), GP(outliers=flag)) for flag in (False, True))
    pd.testing.assert_frame_equal(clean.predict(x), plain.predict(x))
    fitted = kg.fit(data := table_of(x, spoiled), Matern(1.5), GP(outliers=True))
    assert np.flatnonzero(fitted.outliers()).tolist() == [30, 70]
    assert "1048 at 70" in fitted.notes[0]
    for model in (fitted, fitted.condition(data.rows)):
        np.testing.assert_allclose(model.predict(x)[["lower", "upper"]], plain.predict(x)[["lower", "upper"]], atol=0.6)
    (axes,) = kg.plot_posterior(fitted, data).axes
    assert axes.get_ylim()[1] < 60
    assert [line.get_xdata().tolist() for line in axes.lines if line.get_label() == "outlier"] == [[30, 70]]


def test_a_step_is_no_outlier_and_outliers_that_recur_are_in_the_intervals():
    rng, x = np.random.default_rng(1), np.arange(300.0)
    noise = rng.normal(0, 0.1, 300)
    assert not kg.fit(table_of(x, (x > 150) * 5 + noise), Matern(1.5), GP(outliers=True)).outliers().any()
    holidays = x % 15 == 7
    fitted = kg.fit(table_of(x, np.sin(x / 20) + noise - 1.5 * holidays), Matern(1.5), GP(outliers=True))
    assert (fitted.outliers() == holidays).all()
    predicted = fitted.predict(x, quantiles=[0.01, 0.25])
    assert np.abs(predicted["mean"] - np.sin(x / 20)).max() < 0.15
    assert (predicted["mean"] - predicted["q0.01"]).min() > 1 > 0.1 > (predicted["mean"] - predicted["q0.25"]).max()


@pytest.mark.parametrize("follows", ["x", "the phase", "the level", "the task", None])
def test_the_noise_follows_what_it_should(follows):
    rng, x, task = np.random.default_rng(0), np.tile(np.arange(200.0), 3), np.repeat(range(3), 200)
    signal = np.sin(2 * np.pi * x / 10) + 2 * np.sin(x / 15 + 2 * task)
    shapes = {
        "x": x / 100,
        "the phase": 1 + np.cos(2 * np.pi * x / 10),
        "the level": 1 + signal / 2.5,
        "the task": 2 * (task == 1),
    }
    std = 0.08 * np.exp(shapes.get(follows, 0 * x))
    table = pd.DataFrame({"x": x, "y": signal + std * rng.standard_normal(600), "task": task})
    data = kg.from_frame(table, "x", "y", task="task", holdout=ALL)
    fitted = kg.fit(data, "matern52 + periodic(period=10, harmonics=2)", GP(noise="varying"), Optimize(1))
    assert [line.startswith(f"the noise follows {follows}") for line in fitted.findings] == [True] * bool(follows)
    predicted = fitted.predict(table)
    found = np.sqrt(predicted["std"] ** 2 - predicted["std_latent"] ** 2)
    assert np.abs(np.log(found / std)).mean() < 0.17


@pytest.mark.parametrize(
    ("kernel", "model", "inference", "tasks"),
    [
        (Matern(), GP(solver="toeplitz", df=5.0), Bayes(samples=5, budget=1), 1),
        (RBF(), GP(solver="vecchia", neighbours=5), Optimize(1, 5), 1),
        (RBF(), DCT(nodes=15), AutoInference(samples=8), 2),
        (from_formula("matern12 + linear"), GP("linear"), AutoInference(), 4),
        pytest.param(FKL(frequencies=8), GP(), Bayes(samples=3, iterations=16), 2, marks=pytest.mark.slow),
    ],
)
def test_the_parts_combine_on_any_solver_and_are_stored(kernel, model, inference, tasks, tmp_path):
    data = wave(30, tasks=tasks, y_err=tasks == 4, even=tasks < 4)
    y = np.exp(data.rows.y / 8)
    y[np.flatnonzero(data.split == 0)[5]] = 1e6
    data = replace(data, rows=replace(data.rows, y=y, y_err=data.rows.y_err / 10))
    model = replace(model, warp="boxcox", outliers=True, noise="varying", calibrate=True)
    fitted = kg.fit(data, kernel, model, inference)
    assert fitted.outliers()[5]
    assert kg.score(fitted, data)["rmse_id"] < np.std(data.id.y)
    fitted = fitted.condition(data.id)
    fitted.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(kg.load(tmp_path / "model.npz").results(data.ood), fitted.results(data.ood))
    assert (fitted.sample(data.ood, 3, np.random.default_rng(0)) >= 0).all()


def test_an_integrated_mean_is_a_very_wide_constant_kernel():
    data = wave(25)
    ours = kg.fit(data, KERNEL, GP(noise_std=0.2))
    wide = kg.fit(data, KERNEL + RBF(1e9, 1e6), GP(0.0, 0.2))
    pd.testing.assert_frame_equal(ours.predict([-5.0, 5.0, 30.0]), wide.predict([-5.0, 5.0, 30.0]), atol=1e-5)
    assert kg.score(ours, data)["nlml_ood"] == pytest.approx(kg.score(wide, data)["nlml_ood"], abs=1e-5)
    assert ours.draw([30.0], 5000).std() == pytest.approx(ours.predict([30.0])["std"][0], rel=0.04)


def test_a_missing_covariate_is_filled_from_its_neighbour():
    rng = np.random.default_rng(0)
    north = rng.normal(size=200)
    table = pd.DataFrame({"x": range(200), "north": north, "south": north + rng.normal(0, 0.1, 200)})
    table["y"] = 3 * north + rng.normal(0, 0.1, 200)
    fitted = kg.fit(kg.from_frame(table, "x", "y", covariates=["north", "south"], holdout=ALL), "flat")
    one, neither = (
        fitted.predict(table.assign(**dict.fromkeys(lost, np.nan))) for lost in (["north"], ["north", "south"])
    )
    assert (one["mean"] - table["y"]).std() == pytest.approx(one["std"].mean(), rel=0.2)
    assert one["std"].mean() < 0.4 < 2.5 < neither["std"].mean()
