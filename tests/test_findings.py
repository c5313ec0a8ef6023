"""The papers' main findings, and ours, on a few seeded draws. A change that breaks the science fails here."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.signal import find_peaks

from kernelgap import data, fit, score
from kernelgap.inference import Bayes, Lengthscale, Optimize
from kernelgap.kernels import FKL, RBF, Matern, SpectralMixture
from kernelgap.models import DCT, GP, Deep
from kernelgap.spectra import decay_rate, eigenspectrum, spectrum_table

METHODS = {
    "rbf_lengthscale": lambda noise: (RBF(), GP(noise_std=noise), Lengthscale()),
    "rbf_oracle": lambda noise: (RBF(), GP(noise_std=noise), Lengthscale(select="diag_nlml_ood")),
    "matern12_lengthscale": lambda noise: (Matern(0.5), GP(noise_std=noise), Lengthscale()),
    "rbf": lambda noise: (RBF(), GP(noise_std=noise), Optimize()),
    "dct": lambda noise: (RBF(), DCT(noise_std=noise, nodes=60, horizon=0.5), Optimize()),
    "deep": lambda noise: (RBF(), Deep(noise_std=noise), Optimize()),
    "matern_bayes": lambda noise: (Matern(), GP(noise_std=noise), Bayes(samples=60)),
}


@cache
def on_the_gap(method, noise=0.01):
    rows = []
    for seed in range(12):
        dataset = data.gap(noise_std=noise, seed=seed)
        posterior = fit(dataset, *METHODS[method](noise), seed)
        rows.append(score(posterior, dataset) | posterior.hyperparameters)
    return pd.DataFrame(rows)


def test_a_smooth_kernel_learns_a_short_lengthscale_and_fails_only_in_the_gap():
    smooth, right = on_the_gap("rbf_lengthscale"), on_the_gap("matern12_lengthscale")
    assert 0.15 < smooth["lengthscale"].median() < 0.35
    assert smooth["rmse_ood"].mean() > 4 * right["rmse_ood"].mean()
    assert smooth["rmse_id"].median() < 1.5 * right["rmse_id"].median()


def test_the_gap_wants_a_longer_lengthscale_which_the_joint_nlml_punishes():
    trained, oracle = on_the_gap("rbf_lengthscale").median(), on_the_gap("rbf_oracle").median()
    assert oracle["lengthscale"] > 2 * trained["lengthscale"]
    assert oracle["nlml_ood"] > trained["nlml_ood"]


def test_the_effect_vanishes_at_the_printed_noise():
    assert on_the_gap("rbf_lengthscale", 0.1**0.5)["regret_ood"].mean() < 0.1
    assert on_the_gap("rbf_lengthscale")["regret_ood"].mean() > 1.5


def test_optimising_everything_helps_with_a_shorter_lengthscale_still():
    alone, everything = on_the_gap("rbf_lengthscale").median(), on_the_gap("rbf").median()
    assert everything["regret_ood"] < alone["regret_ood"] / 2
    assert everything["lengthscale"] < alone["lengthscale"]


@pytest.mark.slow
def test_remedies_in_their_order():
    regret = {name: on_the_gap(name)["regret_ood"].mean() for name in ("rbf", "dct", "matern_bayes")}
    assert regret["matern_bayes"] < min(regret["dct"], regret["rbf"], 0.15)
    deep, plain = on_the_gap("deep").mean(), on_the_gap("rbf").mean()
    assert deep["nlml_train"] < plain["nlml_train"]
    assert deep["regret_ood"] > regret["matern_bayes"]
    assert 0.88 < on_the_gap("matern_bayes")["coverage_ood"].mean() < 0.995


def test_a_random_network_leaves_the_smoothness_alone():
    kernel, x = Matern(0.5, 1.0, 1.0), np.linspace(0, 1, 300)
    assert abs(decay_rate(eigenspectrum(kernel, Deep(), x)) - decay_rate(eigenspectrum(kernel, x=x))) < 0.3


@pytest.mark.slow
def test_fkl_recovers_two_peaks():
    spectrum = spectrum_table(fit(data.two_peaks(), FKL(), GP(noise_std=0.05)))
    peaks = spectrum.iloc[find_peaks(spectrum["density"])[0]].nlargest(2, "density")
    np.testing.assert_allclose(sorted(peaks["frequency"]), [0.2, 0.9], atol=0.03)


def test_fkl_fills_in_the_missing_sinc():
    dataset = data.sinc()
    assert score(fit(dataset, FKL(), GP(noise_std=0.01)), dataset)["diag_nlml_ood"] < -2


@pytest.mark.slow
def test_fkl_forecasts_the_airline_with_intervals_that_hold():
    dataset = data.airline()
    ours, rival = (
        score(fit(dataset, kernel, inference=how), dataset)
        for kernel, how in ((FKL(), None), (SpectralMixture(), Optimize()))
    )
    assert ours["rmse_ood"] < 60
    assert ours["coverage_ood"] >= 0.85 > rival["coverage_ood"]
