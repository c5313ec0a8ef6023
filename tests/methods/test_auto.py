"""The default method and inference."""

import pickle
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kernelgap as kg
from helpers import artifact, gram, runs, tides, wave
from kernelgap.data import gap
from kernelgap.inference import AutoInference, Bayes
from kernelgap.kernels import Matern
from kernelgap.methods import Auto
from kernelgap.models import GP

ALL = kg.Holdout("none")


def series(y, ahead=0, x=None):
    table = pd.DataFrame({"x": np.arange(len(y)) if x is None else x, "y": y})
    return kg.from_frame(table, holdout=kg.Holdout("end", ahead) if ahead else ALL)


def hours(days=40, seed=0):
    """A load that follows the hour and, sharply, the heat. It is ten times as noisy by day."""
    rng, t = np.random.default_rng(seed), np.arange(24 * days)
    heat = np.convolve(rng.normal(size=len(t) + 11), np.ones(12) / 12**0.5, "valid")
    day = np.sin(2 * np.pi * t / 24)
    y = 10 + 2 * day + 2 * np.abs(heat) + rng.normal(size=len(t)) * np.where(day > 0, 0.5, 0.05)
    table = pd.DataFrame({"time": pd.date_range("2021", periods=len(t), freq="h"), "load": y, "heat": heat})
    return table.assign(split=np.where(t // 24 % 6 == 3, "ood", "train"))


@pytest.mark.slow
def test_a_long_record_leans_on_its_helpers_with_intervals_that_follow_the_hour(tmp_path):
    table = hours()
    data = kg.from_frame(table, "time", "load", split="split", covariates="heat")
    fitted, held = kg.fit(data), table.query("split == 'ood'")
    said, scores = " ".join(fitted.findings), kg.score(fitted, data)
    assert ("a cycle of a day" in said, "week" in said, "leans on" in said) == (True, False, True)
    assert scores["rmse_ood"] < 0.5
    assert 0.9 < scores["coverage_ood"] < 0.995
    width = fitted.predict(held)["std"].groupby(held["time"].dt.hour).mean()
    assert width[6] > 1.4 * width[18]
    draws = fitted.draw(held[:5], 1500)
    np.testing.assert_allclose(draws.std(1), fitted.predict(held[:5])["std"], rtol=0.2)
    fitted.save(tmp_path / "model.npz")
    loaded = kg.load(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(loaded.predict(held[::-1])[::-1], fitted.predict(held))
    assert (loaded.findings, loaded.formula) == (fitted.findings, fitted.formula)


def test_a_trend_and_a_season_are_found_and_carried_on():
    month = np.arange(96)
    sales = np.exp(3 + 0.012 * month + 0.3 * np.sin(month * np.pi / 6) + np.random.default_rng(0).normal(0, 0.03, 96))
    data = series(sales, 18, pd.date_range("2010", periods=96, freq="MS"))
    fitted = kg.fit(data, seed=3)
    assert {line.partition(":")[0] for line in fitted.findings[:2]} == {"a rising trend", "a cycle of a year"}
    assert fitted.hyperparameters["warp_power"] < 0.4
    assert kg.score(fitted, data)["rmse_ood"] < 0.07 * data.ood.y.mean()
    pd.testing.assert_frame_equal(kg.fit(data, seed=3).results(data.ood), fitted.results(data.ood))


@pytest.mark.parametrize(
    ("y", "inside", "outside"),
    [
        ([4.0], (3.5, 4.5), (-1e3, 1e3)),
        ([1.0, 3.0, 2.0], (-1, 5), (-60, 60)),
        ([7.0] * 30, (7, 7), (6.9, 7.1)),
        (np.random.default_rng(0).normal(size=200), (-1.6, 1.6), (-3, 3)),
        (np.repeat([0.0, 5.0], 40) + np.random.default_rng(0).normal(0, 0.1, 80), (4.8, 5.2), (1, 9)),
        (np.random.default_rng(0).poisson(0.3, 150), (0, 1), (0, 4)),
    ],
    ids=["one row", "three rows", "constant", "noise", "step", "counts"],
)
def test_awkward_series_get_sound_intervals(y, inside, outside):
    lower, upper = kg.fit(series(y)).predict([len(y) + 1.0]).loc[0, ["lower", "upper"]]
    assert outside[0] <= lower <= inside[0] <= inside[1] <= upper <= outside[1]


def test_one_input_of_many_is_picked_out():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-1, 1, (200, 30))).add_prefix("x")
    table = table.assign(
        y=np.sin(3 * table["x7"]) + rng.normal(0, 0.3, 200), split=np.repeat(["train", "ood"], [80, 120])
    )
    fitted = kg.fit(data := kg.from_frame(table, list(table)[:30], "y", split="split"))
    scores = kg.score(fitted, data)
    assert fitted.findings[0].startswith("what matters: x7 (")
    assert scores["rmse_ood"] < 0.45 < 0.88 < scores["coverage_ood"]


def test_a_task_of_two_rows_in_larger_units_is_refused_by_name():
    table = pd.concat(
        [tides(20).assign(site="a"), tides(20).assign(site="b"), tides(2).assign(site="big", level=[900, 400])]
    )
    with pytest.raises(kg.KernelgapError, match="'big' has far larger values"):
        kg.fit(kg.from_frame(table, "date", "level", task="site", holdout=ALL))


def test_copied_rows_count_once_and_true_replicates_stay():
    table = tides(20)
    copied = pd.concat([table, table[5:8]])
    data = kg.from_frame(copied, holdout=ALL)
    assert (data.hash, data.dropped) == (kg.from_frame(table, holdout=ALL).hash, 3)
    assert "3 rows that repeated another" in data.notes[0]
    replicated, numbered = pd.concat([copied, table[:1].assign(level=9.0)]), copied.assign(run=range(23))
    kept = [kg.from_frame(copied, copies="keep"), kg.from_frame(replicated), kg.from_frame(numbered, "date", "level")]
    assert [len(one.rows) for one in kept] == [23, 24, 23]


def test_importance_sampling_agrees_with_the_chains():
    data = wave(25)
    ours, chains = (kg.fit(data, Matern(1.5), inference=how) for how in (AutoInference(500), Bayes(1000, ess=1000)))
    for name, sampled in chains.samples().items():
        assert stats.ks_2samp(ours.samples()[name], sampled).statistic < 0.1, name


@pytest.mark.slow
def test_on_draws_from_the_prior_the_truths_quantiles_are_uniform():
    medians, levels = {"lengthscale": 1.0, "variance": 1.0, "noise_std": 0.2}, []
    priors = {name: kg.Inferred(median=median, spread=0.7) for name, median in medians.items()}
    kernel, model = Matern(1.5, priors["lengthscale"], priors["variance"]), GP(0.0, priors["noise_std"])
    for seed in range(300):
        rng = np.random.default_rng(seed)
        true = {name: median * rng.lognormal(0, 0.7) for name, median in medians.items()}
        x = np.r_[np.sort(rng.uniform(0, 5, 15)), 6.0]
        covariance = gram(Matern(1.5, true["lengthscale"], true["variance"]), x) + true["noise_std"] ** 2 * np.eye(16)
        data = series(rng.multivariate_normal(np.zeros(16), covariance), 1, x)
        fitted = kg.fit(data, kernel, model, seed=seed)
        ranks = [np.mean(fitted.samples()[name] < value) for name, value in true.items()]
        levels.append([*ranks, *fitted.distribution(data.ood).cdf(data.ood.y)])
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(levels)) > 0.005


@pytest.mark.slow
@pytest.mark.parametrize("rows", [6, 10, 20])
def test_intervals_hold_on_very_short_series(rows):
    from scipy.signal import lfilter

    draws = (lfilter([1], [1, -0.8], np.random.default_rng(seed).normal(size=rows + 55))[50:] for seed in range(40))
    assert np.mean([kg.score(kg.fit(data := series(y, 5)), data)["coverage_ood"] for y in draws]) >= 0.88


def test_a_known_noise_is_kept():
    fitted = kg.fit(gap(), Auto(noise_std=0.01))
    assert fitted.hyperparameters["noise_std"] == 0.01
    assert "warp_power" not in fitted.hyperparameters


@pytest.mark.slow
def test_from_the_shell_it_is_constrained_named_rerun_and_predicted_from(kernelgap, folder):
    tides().assign(level=lambda table: np.exp(table["level"])).to_csv("t.csv", index=False)
    table = ("dataset=csv", "dataset.path=t.csv")
    result = kernelgap(*table, "model.warp=log")
    assert "a cycle of 12." in result.out
    assert "Reproduced" in kernelgap("rerun", result.run_id).out
    kernelgap(*table, *shlex.split(result.out.split("by name:")[1].strip().splitlines()[0]))
    kernelgap("rerun", result.run_id, "kernel.nu=0.5")
    kernelgap("rerun", result.run_id, "model.warp=sqrt")
    first, _, named, matern, other = runs(folder)
    assert named.data.metrics["crps_ood"] == pytest.approx(first.data.metrics["crps_ood"], rel=0.05)
    assert [matern.data.params[key] for key in ("kernel", "inference", "model.warp")] == ["matern", "auto", "log"]
    assert (other.data.tags["kernelgap.method"], other.data.params["model.warp"]) == ("auto", "sqrt")
    kernelgap("predict", result.run_id, "t.csv", "--output", "out.csv")
    own = pd.read_csv(artifact(folder, result.run_id, "predictions.csv"))
    np.testing.assert_allclose(pd.read_csv("out.csv")["upper"], own["upper"])
    assert "chooses its own" in kernelgap(*table, "method=auto", "model.mean=linear", ok=False).err


def test_an_experiment_that_names_the_default_kernel_gets_it(kernelgap, folder):
    (folder / "own" / "experiment").mkdir(parents=True)
    (folder / "own" / "experiment" / "mine.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /kernel: matern\n"
    )
    assert "methods.Auto" in kernelgap("--cfg", "job").out
    assert "methods.Auto" not in kernelgap("--config-dir=own", "experiment=mine", "--cfg", "job").out


def test_a_straight_fall_may_cross_zero_and_a_wide_interval_stays_sane():
    rng = np.random.default_rng(0)
    data = series(45 - np.arange(55) + rng.normal(size=55), 15)
    assert kg.score(kg.fit(data), data)["rmse_ood"] < 3
    bursts = series(np.exp(3 * np.sin(np.arange(60) / 2.2) + rng.normal(0, 0.8, 60).cumsum()))
    assert kg.fit(bursts).predict([90.0])["std"][0] < 100 * bursts.rows.y.max()


def test_a_fit_that_was_given_rows_twice_is_pickled_whole():
    rng, x = np.random.default_rng(0), np.arange(240.0)
    level = np.sin(x / 6)
    data = series(level + rng.normal(0, 0.05, 240) * np.exp(1.5 * level), 40)
    first = kg.fit(data, Auto(warp="none"))
    fitted = first.condition(data.ood[:20]).condition(data.ood[20:30])
    copy = pickle.loads(pickle.dumps(fitted))
    pd.testing.assert_frame_equal(copy.results(data.ood), fitted.results(data.ood))
    assert copy.findings == first.findings != ()
