"""The deep methods, against what is known of their limits."""

import numpy as np
import pytest
import torch
from scipy import stats

import kernelgap as kg
from helpers import wave
from kernelgap.data import gap
from kernelgap.inference import Optimize
from kernelgap.kernels import RBF, ArcCosine, Matern
from kernelgap.methods import BNN, DeepGP, Ensemble
from kernelgap.methods.networks.base import Standard
from kernelgap.methods.networks.bnn_sampler import Sampler
from kernelgap.models import GP
from kernelgap.spectra import decay_rate, fitted_eigenspectrum

SMOOTH = Matern(2.5, 0.7, 1.0)


def apart(fitted, exact, x):
    """The largest difference of the means, in the exact standard deviations, and of those in ratio."""
    ours, theirs = fitted.predict(x), exact.predict(x)
    return max(
        ((ours["mean"] - theirs["mean"]) / theirs["std"]).abs().max(), (ours["std"] / theirs["std"] - 1).abs().max()
    )


def test_a_wide_bnn_of_one_relu_layer_approaches_the_arc_cosine_gp():
    data, x = gap(SMOOTH, n_train=16, noise_std=0.05, seed=3), np.linspace(-1.3, 1.3, 27)
    exact = kg.fit(data, ArcCosine(1, lengthscale=0.5, variance=2.0), GP(noise_std=0.05))
    narrow, wide = (
        kg.fit(data, BNN(1, 0.05, width, lengthscale=0.5, variance=2.0, iterations=24)) for width in (10, 4000)
    )
    assert apart(wide, exact, x) < 0.06 < 0.3 < apart(narrow, exact, x)


@pytest.mark.parametrize(("noise", "known"), [(0.1, None), (0.01, 0.01)])
def test_a_deep_gp_of_one_layer_approaches_the_exact_gp(noise, known):
    data = gap(SMOOTH, n_train=30, noise_std=noise, seed=3)
    exact = kg.fit(data, RBF(), GP(noise_std=known), Optimize())
    fitted = kg.fit(data, DeepGP(1, known, iterations=250))
    assert apart(fitted, exact, np.linspace(-1, 1, 21)) < 0.05
    assert decay_rate(fitted_eigenspectrum(fitted)[:6]) == pytest.approx(
        decay_rate(fitted_eigenspectrum(exact)[:6]), 0.05
    )


@pytest.mark.parametrize("rows", [6, 30])
def test_the_bnns_likelihood_is_that_of_its_features_kernel(rows):
    data = Standard(wave(rows, dims=2, y_err=True).training, None)
    model = BNN(2, width=12, activation="tanh").model(data)
    z = torch.tensor(np.random.default_rng(0).normal(size=(2, model.size)))
    for basis, noise, height in zip(model.basis(z, data.x), model.noise(z), model.log_likelihood(z), strict=True):
        dense = stats.multivariate_normal(cov=basis @ basis.T + (noise + data.known).diag()).logpdf(data.y)
        assert height == pytest.approx(dense + len(data.y) * np.log(2 * np.pi) / 2)


def test_the_bnns_sampler_agrees_with_importance_sampling_from_the_prior():
    table = {"x": [-1.0, -0.6, 0.1, 0.7, 1.0], "y": [1.0, 0.1, -0.3, 0.4, 1.2]}
    model = BNN(1, 0.2, width=5).model(Standard(kg.from_frame(table, holdout=kg.Holdout("none")).training, 0.2))
    rng = np.random.default_rng(0)

    def traits(z):
        return torch.stack([model.log_likelihood(z), z[:, 1], z[:, 2], z[:, 2] ** 2, z[:, 3:8].square().mean(1)], 1)

    drawn = traits(torch.tensor(rng.normal(size=(200_000, model.size))))
    sampler, z, kept = Sampler(model, rng), torch.tensor(rng.normal(size=(300, model.size))), []
    for iteration in range(40):
        kept.append(traits(z := sampler.move(z, adapt=iteration < 15)))
    np.testing.assert_allclose(torch.cat(kept[20:]).mean(0), drawn[:, 0].softmax(0) @ drawn, atol=0.06)


@pytest.mark.parametrize(
    "method",
    [Ensemble(2, 0.01, iterations=800), BNN(2, 0.01, 40, iterations=24), DeepGP(2, 0.01, iterations=150)],
    ids=["ensemble", "bnn", "deep_gp"],
)
def test_each_fits_its_training_rows_and_draws_them_together(method):
    data = gap(SMOOTH, seed=1)
    fitted = kg.fit(data, method)
    assert fitted.diagnostics["rmse_train"] < 0.02
    assert not any("not fitted" in note for note in fitted.notes)
    draws, predicted = fitted.draw([0.0, 0.01], 2000), fitted.predict([0.0, 0.01])
    assert draws.std(1) == pytest.approx(predicted["std"], rel=0.25)
    assert np.corrcoef(draws)[0, 1] > 0.6
    assert fitted.predict([0.01, 5.0]).iloc[0].tolist() == pytest.approx(predicted.iloc[1].tolist())


def test_a_method_that_misses_its_training_rows_says_so():
    data = kg.from_frame({"x": range(60), "y": np.sin(np.arange(60))})
    for noise in (0.01, None):
        assert "not fitted" in kg.fit(data, Ensemble(1, noise, iterations=1)).notes[0]


def test_an_ensemble_takes_its_noise_from_rows_that_each_member_left_out():
    x = np.random.default_rng(0).uniform(0, 6, 300)
    data = kg.from_frame(
        {"x": x, "y": np.sin(x) + np.random.default_rng(1).normal(0, 0.3, 300)}, holdout=kg.Holdout("random")
    )
    assert kg.fit(data, Ensemble(iterations=300)).hyperparameters["noise_std"] == pytest.approx(0.3, rel=0.15)


@pytest.mark.parametrize("method", [BNN(width=4096), Ensemble(16, width=4096), DeepGP(4, width=64, inducing=2000)])
def test_a_network_that_would_exhaust_the_memory_is_refused(method):
    with pytest.raises(kg.KernelgapError, match="past the limit of 8"):
        kg.fit(wave(2000), method)


@pytest.mark.parametrize(
    ("kind", "setting"), [(Ensemble, {"depth": 2.0}), (BNN, {"lengthscale": [1, 2]}), (DeepGP, {"kernel": SMOOTH})]
)
def test_a_setting_of_the_wrong_kind_is_named(kind, setting):
    with pytest.raises(kg.KernelgapError, match=f"^{next(iter(setting))}"):
        kind(**setting)
