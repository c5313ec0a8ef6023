import numpy as np
import pytest

from helpers import wave
from kernelgap import fit
from kernelgap.kernels import FKL, Matern
from kernelgap.models import DCT
from kernelgap.spectra import decay_rate, eigenspectrum, fitted_eigenspectrum, prior_draws


@pytest.mark.parametrize("nu", [0.5, 1.0, 1.5])
def test_matern_decays_at_about_two_nu_plus_one(nu):
    assert decay_rate(eigenspectrum(Matern(nu, 1.0, 1.0))) == pytest.approx(2 * nu + 1, abs=0.45)


def test_tau_adds_twice_itself_to_the_rate():
    rates = [decay_rate(eigenspectrum(Matern(0.5, 1.0, 1.0), DCT(tau=tau, horizon=0.0))) for tau in (0.0, 1.0)]
    assert rates[1] - rates[0] == pytest.approx(2, abs=0.1)


def test_a_fitted_model_is_measured_across_its_training_inputs():
    data, kernel = wave(), Matern(1.5, 2.0, 3.0)
    np.testing.assert_allclose(
        fitted_eigenspectrum(fit(data, kernel)), eigenspectrum(kernel, x=data.train.x), atol=1e-10
    )


def test_prior_functions_have_the_variance_of_their_kernels():
    spectra, functions = prior_draws(FKL(latent_std=0.5), np.linspace(0, 10, 40), count=300)
    assert np.mean(functions**2 / spectra.covariance[:, :1]) == pytest.approx(1, abs=0.1)
    assert np.log(spectra.density).std(0).mean() == pytest.approx(0.5, abs=0.05)
