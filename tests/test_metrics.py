"""Whole fits against the textbook, SciPy and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from gpytorch.kernels import ConstantKernel
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from helpers import scores_by_task, wave
from kernelgap import KernelgapError, fit, score
from kernelgap.data import Dataset, gap
from kernelgap.evaluation.curves import score_settings
from kernelgap.evaluation.predictions import true_fit
from kernelgap.inference import Bayes, Lengthscale, Optimize
from kernelgap.kernels import FKL, RBF, ArcCosine, Foreign, Matern, Periodic, Product, SpectralMixture
from kernelgap.models import DCT, GP, StudentT
from kernelgap.observations import Observations

REFERENCE = 2.0 * sk.Matern(1.3, nu=1.5)


def textbook(data, rows, mean=0.5, noise=0.2):
    train = data.train
    prior = REFERENCE(train.x) + np.diag(train.y_err**2 + noise**2)
    cross = REFERENCE(rows.x, train.x)
    covariance = REFERENCE(rows.x) + np.diag(rows.y_err**2 + noise**2) - cross @ np.linalg.solve(prior, cross.T)
    return prior, mean + cross @ np.linalg.solve(prior, train.y - mean), covariance


@pytest.mark.parametrize(
    ("dims", "y_err", "solver"), [(1, False, "dense"), (3, True, "dense"), (1, True, "state_space")]
)
def test_metrics_are_the_textbook_formulas(dims, y_err, solver):
    data = wave(60, dims, y_err=y_err)
    metrics = score(fit(data, Matern(1.5, 1.3, 2.0), GP(0.5, 0.2, solver)), data)
    for split in ("ood", "id"):
        rows = getattr(data, split)
        prior, mean, covariance = textbook(data, rows)
        std = np.sqrt(covariance.diagonal())
        expected = {
            "nlml_train": -stats.multivariate_normal(np.full(len(prior), 0.5), prior).logpdf(data.train.y) / len(prior),
            f"nlml_{split}": -stats.multivariate_normal(mean, covariance).logpdf(rows.y) / len(rows),
            f"diag_nlml_{split}": -stats.norm(mean, std).logpdf(rows.y).mean(),
            f"rmse_{split}": np.sqrt(np.mean((mean - rows.y) ** 2)),
            f"coverage_{split}": np.mean(np.abs(rows.y - mean) <= 1.959964 * std),
        }
        assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_predictions_agree_with_scikit_learn():
    data = wave(50, 2)
    theirs = GaussianProcessRegressor(REFERENCE, alpha=0.04, optimizer=None).fit(data.train.x, data.train.y)
    mean, latent = theirs.predict(data.ood.x, return_std=True)
    std = np.hypot(latent, 0.2)
    ours = fit(data, Matern(1.5, 1.3, 2.0), GP(0.0, 0.2)).predict(data.ood.x)
    np.testing.assert_allclose(
        ours, np.column_stack([mean, std, latent, *stats.norm(mean, std).interval(0.95)]), atol=1e-9
    )


@pytest.mark.parametrize(("plug_in", "solver"), [(False, "dense"), (False, "state_space"), (True, "dense")])
def test_student_t_agrees_with_scipy(plug_in, solver):
    data, df = wave(50), 4.5
    prior, mean, covariance = textbook(data, data.ood)
    residual, n = data.train.y - 0.5, len(prior)
    after = df if plug_in else df + n
    inflation = 1 if plug_in else (df + residual @ np.linalg.solve(prior, residual) - 2) / (df + n - 2)
    shape = covariance * inflation * (after - 2) / after
    marginal = (
        stats.multivariate_normal(cov=prior) if plug_in else stats.multivariate_t(shape=prior * (df - 2) / df, df=df)
    )
    pointwise = stats.t(after, mean, np.sqrt(shape.diagonal()))
    posterior = fit(data, Matern(1.5, 1.3, 2.0), StudentT(0.5, 0.2, solver, df, plug_in))
    metrics = score(posterior, data)
    assert metrics["nlml_train"] == pytest.approx(-marginal.logpdf(residual) / n, abs=1e-9)
    assert metrics["nlml_ood"] == pytest.approx(
        -stats.multivariate_t(mean, shape, after).logpdf(data.ood.y) / len(mean), abs=1e-9
    )
    assert metrics["diag_nlml_ood"] == pytest.approx(-pointwise.logpdf(data.ood.y).mean(), abs=1e-9)
    np.testing.assert_allclose(
        posterior.predict(data.ood.x)[["std", "upper"]].T, [pointwise.std(), pointwise.ppf(0.975)], atol=1e-9
    )


def test_student_t_tends_to_the_gp():
    data, kernel = wave(), Matern(1.5, 1.3, 2.0)
    assert score(fit(data, kernel, StudentT(0.5, 0.2, df=1e7)), data) == pytest.approx(
        score(fit(data, kernel, GP(0.5, 0.2)), data), abs=1e-5
    )


def test_a_mixture_is_scored_as_a_mixture():
    data = wave(30)
    posterior = fit(data, Matern(1.5, 1.3, 2.0), GP(), Bayes(samples=12))
    samples = posterior.posterior.samples()
    parts = [textbook(data, data.ood, *each)[1:] for each in zip(samples["mean"], samples["noise_std"], strict=True)]
    joint = [stats.multivariate_normal(*each).logpdf(data.ood.y) for each in parts]
    pointwise = stats.norm([mean for mean, _ in parts], [np.sqrt(covariance.diagonal()) for _, covariance in parts])
    metrics, predicted = score(posterior, data), posterior.predict(data.ood.x)
    assert metrics["nlml_ood"] == pytest.approx(-logsumexp(joint, b=1 / 12) / len(data.ood))
    assert metrics["diag_nlml_ood"] == pytest.approx(-np.log(pointwise.pdf(data.ood.y).mean(0)).mean())
    assert metrics["nlml_train"] == pytest.approx(score_settings(posterior, data, ())["nlml_train"].mean())
    np.testing.assert_allclose(pointwise.cdf(predicted["lower"].to_numpy()).mean(0), 0.025, atol=1e-8)
    np.testing.assert_allclose(predicted["std"] ** 2, pointwise.moment(2).mean(0) - pointwise.mean().mean(0) ** 2)


@pytest.mark.parametrize(
    ("model", "inflated"), [(GP(0.5, 0.2), False), (GP(0.5, 0.2, "state_space"), False), (StudentT(0.5, 0.2), True)]
)
def test_joint_draws_have_the_posterior_covariance(model, inflated):
    data = wave(y_err=True)
    posterior = fit(data, Matern(1.5, 1.3, 2.0), model)
    prior, mean, covariance = textbook(data, data.ood)
    residual = data.train.y - 0.5
    covariance *= (3 + residual @ np.linalg.solve(prior, residual)) / (3 + len(prior)) if inflated else 1
    draws = posterior.draw(data.ood.x, 20_000, seed=1, y_err=data.ood.y_err)
    np.testing.assert_allclose(draws.mean(1), mean, atol=0.03)
    np.testing.assert_allclose(np.cov(draws), covariance, atol=0.04 * covariance.max())


def test_the_true_model_has_no_regret():
    data = gap(seed=3)
    assert score(true_fit(data), data)["regret_ood"] == pytest.approx(0, abs=1e-12)
    truth, other = (score(fit(data, kernel, GP(0.0, 0.01)), data) for kernel in (Matern(0.5, 100.0, 1.0), RBF()))
    assert other["regret_ood"] == pytest.approx(other["diag_nlml_ood"] - truth["diag_nlml_ood"])


def in_other_units(data, x_scale, x_shift, y_scale, y_shift):
    rows = data.rows
    return replace(data, rows=replace(rows, x=rows.x * x_scale + x_shift, y=rows.y * y_scale + y_shift))


@pytest.mark.parametrize(
    ("kernel", "model", "inference"),
    [
        (Matern(), GP(), Optimize()),
        (RBF(), GP("linear"), Lengthscale(20)),
        (ArcCosine(), GP(), Optimize()),
        (Periodic(lengthscale=1.0), StudentT(), Optimize()),  # left free, it trades off against a long period
        (SpectralMixture(1), GP(), Optimize()),
        (Product(a=RBF(), b=Foreign(ConstantKernel().requires_grad_(False))), GP(), Optimize()),
        (Matern(1.5), DCT(nodes=40), Optimize()),
        (RBF(), GP(), Bayes(samples=20)),
        (FKL(), GP(), Bayes(iterations=16)),
    ],
)
@settings(max_examples=4)
@given(
    x_units=st.sampled_from([(86400.0, 1.7e9), (1e-9, 0.0), (1e9, -3e9)]),
    y_units=st.sampled_from([(1e9, 1e9), (1e-9, 0.0), (1e3, 1e9)]),
)
def test_units_change_nothing_but_the_units(kernel, model, inference, x_units, y_units):
    data = wave(30, even=True)
    moved = in_other_units(data, *x_units, *y_units)
    before, after = (score(fit(each, kernel, model, inference), each) for each in (data, moved))
    assert after["rmse_ood"] / y_units[0] == pytest.approx(before["rmse_ood"], rel=2e-3)
    for name in ("nlml_train", "nlml_ood", "diag_nlml_ood"):
        assert after[name] - np.log(y_units[0]) == pytest.approx(before[name], abs=2e-3)


@given(seed=st.integers(0, 100))
def test_row_order_repeats_and_a_single_held_out_row(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 8, 20)
    data = Dataset(Observations.of(x, np.sin(x) + rng.normal(0, 0.1, 20)), 2 * (np.arange(20) == 0))
    order = rng.permutation(20)
    shuffled = Dataset(data.rows[order], data.split[order])
    metrics = score(fit(data, RBF()), data)
    assert score(fit(shuffled, RBF()), shuffled) == pytest.approx(metrics, abs=1e-5)
    assert metrics["nlml_ood"] == pytest.approx(metrics["diag_nlml_ood"], rel=1e-6, abs=1e-6)
    assert "rmse_id" not in metrics


def test_a_singular_gram_matrix_fails_rather_than_gets_jitter():
    data = Dataset(Observations.of([0, 0, 1, 2], [1, 2, 3, 4]), np.zeros(4, int))
    with pytest.raises(KernelgapError, match=r"singular.*noise_std"):
        fit(data, RBF(1.0, 1.0), GP(0.0, 0.0))


@pytest.mark.parametrize("even", [True, False])
def test_tasks_are_independent_series_with_one_kernel(even):
    data, kernel = wave(30, tasks=3, even=even), Matern(1.5, 1.3, 2.0)
    data = replace(data, split=np.tile(data.split[:30], 3)) if even else data
    posterior = fit(data, kernel, GP(noise_std=0.2))
    table = scores_by_task(posterior, data)
    for task in range(3):
        own = data.rows.task == task
        alone = Dataset(replace(data.rows[own], task=np.zeros(30, int)), data.split[own])
        assert table.iloc[task].to_dict() == pytest.approx(score(fit(alone, kernel, GP(noise_std=0.2)), alone))
    assert score(posterior, data)["nlml_ood"] == pytest.approx(
        np.average(table["nlml_ood"], weights=np.bincount(data.ood.task))
    )


def test_each_task_has_its_own_level_and_scale():
    data = wave(30, tasks=2)
    second = data.rows.task == 1
    moved = replace(data, rows=replace(data.rows, y=np.where(second, 1e4 * data.rows.y - 7e6, data.rows.y)))
    before, after = (scores_by_task(fit(each, RBF()), each)["rmse_ood"] for each in (data, moved))
    np.testing.assert_allclose(after / before, [1, 1e4], rtol=1e-4)


def test_a_constant_task_scores_the_same_at_any_constant():
    data = wave(30, tasks=3)
    stuck = [
        replace(data, rows=replace(data.rows, y=np.where(data.rows.task == 2, each, data.rows.y)))
        for each in (1.0, 0.1)
    ]
    assert score(fit(stuck[0], RBF()), stuck[0]) == pytest.approx(score(fit(stuck[1], RBF()), stuck[1]))


@pytest.mark.parametrize("kernel", [Matern(), Matern(2.5), RBF()])
@pytest.mark.parametrize("function", [np.sin, np.square, lambda x: 2 * x])
@pytest.mark.parametrize("rows", [30, 200])
def test_data_without_noise_is_interpolated(kernel, function, rows):
    x = np.linspace(0, 10, rows)
    data = Dataset(Observations.of(x, function(x)), 2 * (np.abs(x - 5) < 0.5))
    assert score(fit(data, kernel), data)["rmse_ood"] < 0.01 * function(x).std()


def test_predict_refuses_what_it_would_misread():
    posterior = fit(wave(12, tasks=2), RBF())
    for arguments in ((np.array(["2020-01-01"], "datetime64[D]"), 0), ([1.0], "a"), ([1.0],), ([[1.0, 2.0]], 0)):
        with pytest.raises(KernelgapError):
            posterior.predict(*arguments)
