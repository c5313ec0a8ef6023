import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from scipy.signal import lfilter
from scipy.special import softmax

from helpers import scores_by_task, wave
from kernelgap import Holdout, Inferred, KernelgapError, fit, from_frame, score
from kernelgap.data import Dataset
from kernelgap.inference import Bayes
from kernelgap.inference.diagnostics import mixing
from kernelgap.inference.latent_samplers import Elliptical, Hamiltonian
from kernelgap.kernels import FKL, RBF, Matern, Seasonal
from kernelgap.models import GP, StudentT
from kernelgap.observations import Observations


@pytest.mark.parametrize("df", [None, 4.0])
def test_posterior_agrees_with_brute_force_quadrature(df):
    data = wave(14)
    x, y, at = data.train.x[:, 0], data.train.y, 5.0
    lengthscales, variances, means = (
        np.geomspace(0.3, 30, 81)[1::2],
        np.geomspace(0.1, 10, 61)[1::2],
        np.linspace(-20, 22, 211),
    )
    heights, predictions = np.empty((2, 40, 30, 211))
    for i, j in np.ndindex(40, 30):
        covariance = variances[j] * np.exp(-np.abs(x[:, None] - x) / lengthscales[i]) + 0.04 * np.eye(len(x))
        density = (
            stats.multivariate_normal(cov=covariance)
            if df is None
            else stats.multivariate_t(shape=covariance * (df - 2) / df, df=df)
        )
        heights[i, j] = density.logpdf(y - means[:, None]) + stats.norm(np.log(2), 0.5).logpdf(np.log(variances[j]))
        predictions[i, j] = means + (y - means[:, None]) @ np.linalg.solve(
            covariance, variances[j] * np.exp(-np.abs(x - at) / lengthscales[i])
        )
    weights = softmax(heights)
    kernel = Matern(0.5, Inferred(0.3, 30), Inferred(0.1, 10, median=2, spread=0.5))
    posterior = fit(
        data, kernel, GP(noise_std=0.2) if df is None else StudentT(noise_std=0.2, df=df), Bayes(samples=4000, ess=4000)
    )
    samples = posterior.samples()
    grids = np.meshgrid(np.log(lengthscales), np.log(variances), means, indexing="ij")
    for drawn, grid in zip(
        (np.log(samples["lengthscale"]), np.log(samples["variance"]), samples["mean"]), grids, strict=True
    ):
        centre = (weights * grid).sum()
        spread = np.sqrt((weights * (grid - centre) ** 2).sum())
        assert [drawn.mean(), drawn.std()] == pytest.approx([centre, spread], abs=0.07 * spread)
    assert posterior.predict([at])["mean"].item() == pytest.approx((weights * predictions).sum(), abs=0.01)


def test_sampling_goes_on_until_mixed_or_says_that_it_did_not():
    mixed = fit(wave(), Matern(), GP(), Bayes())
    assert mixed.diagnostics["r_hat"] <= 1.03
    assert mixed.diagnostics["ess"] >= 300
    assert not mixed.notes
    starved = fit(wave(), Seasonal(), GP(), Bayes(budget=512))
    assert starved.diagnostics["likelihoods"] == 512
    assert "inference.budget" in starved.notes[0]


def test_with_everything_else_held_the_mean_is_still_uncertain():
    posterior = fit(wave(), RBF(1.0, 1.0), GP(noise_std=0.2), Bayes())
    assert posterior.samples()["mean"].std() > 0.1


@pytest.mark.parametrize("correlation", [0.0, 0.8])
def test_effective_sample_size_of_an_autoregression(correlation):
    chains = lfilter([1], [1, -correlation], np.random.default_rng(0).standard_normal((5000, 4, 1)), axis=0)
    r_hat, ess = mixing(chains)
    assert r_hat.item() < 1.01
    assert ess.item() == pytest.approx(20_000 * (1 - correlation) / (1 + correlation), rel=0.15)
    chains[:, 0] += 3 * chains.std()
    assert mixing(chains)[0].item() > 1.3


@pytest.mark.parametrize("sampler", [Hamiltonian, Elliptical])
def test_latent_samplers_on_a_known_gaussian_posterior(sampler):
    rng = np.random.default_rng(0)
    design, observed = rng.normal(size=(4, 3)), rng.normal(size=4)
    covariance = np.linalg.inv(np.eye(3) + design.T @ design)
    moves, state = sampler(rng), torch.zeros(3000, 2, 3, dtype=torch.float64)
    for step in range(60):
        state = moves.move(
            lambda z: -0.5 * (z @ torch.tensor(design).T - torch.tensor(observed)).square().sum(-1),
            state,
            adapt=step < 20,
        )
    draws = state.flatten(0, 1).numpy()
    np.testing.assert_allclose(draws.mean(0), covariance @ design.T @ observed, atol=0.03)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.03)


def test_the_posters_sampler_extrapolates_a_wave_on_uneven_inputs():
    x = np.sort(np.random.default_rng(0).uniform(0, 20, 60))
    data = Dataset(Observations.of(x, np.sin(2 * x)), 2 * (x > 16))
    posterior = fit(data, FKL(), GP(noise_std=0.05), Bayes(sampler="elliptical", iterations=40))
    assert score(posterior, data)["rmse_ood"] < 0.25


@pytest.mark.slow
def test_sharing_a_spectrum_helps_a_short_series():
    rng = np.random.default_rng(0)
    x = np.arange(60)
    frame = pd.concat(
        pd.DataFrame(
            {
                "task": task,
                "x": x,
                "y": np.sin(2 * np.pi * (x / 13 + rng.random())) + rng.normal(0, 0.2, 60),
                "split": np.where(x < (50 if task else 9), "train", "ood"),
            }
        )[: 60 if task else 30]
        for task in range(6)
    )
    together, alone = (
        from_frame(each, "x", "y", task="task", split="split") for each in (frame, frame[frame["task"] == 0])
    )
    errors = [
        scores_by_task(fit(each, FKL(), GP(), Bayes(iterations=80)), each)["rmse_ood"].iloc[0]
        for each in (together, alone)
    ]
    assert errors[0] < 0.6 * errors[1]


@pytest.mark.parametrize("kernel", [FKL(), Matern(), Seasonal()])
def test_a_constant_series_is_predicted_as_that_constant(kernel):
    data = from_frame(pd.DataFrame({"x": range(20), "y": 7.0}))
    posterior = fit(data, kernel, GP(), Bayes(iterations=16) if isinstance(kernel, FKL) else None)
    assert score(posterior, data)["rmse_ood"] < 1e-6


def test_too_few_points_for_a_spectrum_is_said():
    with pytest.raises(KernelgapError, match="at least 4 distinct"):
        fit(from_frame(pd.DataFrame({"x": [1, 2, 3], "y": [1, 0, 2]}), holdout=Holdout("none")), FKL())
