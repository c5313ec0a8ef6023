"""Kernel values against closed forms, scikit-learn, mpmath and numerical integration."""

import mpmath
import numpy as np
import pytest
import torch
from celerite2 import terms
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from scipy.integrate import trapezoid
from sklearn.gaussian_process import kernels as sk

from helpers import gram, on_data
from kernelgap.errors import KernelgapError
from kernelgap.kernels import (
    FKL,
    RBF,
    SHO,
    ArcCosine,
    Matern,
    Periodic,
    PiecewisePolynomial,
    QuasiPeriodic,
    Rotation,
    Seasonal,
    SmoothSeasonal,
    SpectralMixture,
    matern_table,
)
from kernelgap.kernels.periodic import cosine_series


@pytest.mark.parametrize(
    ("kernel", "value"),
    [
        (Matern(0.5, 1.0, 1.0), 0.606531),
        (Matern(1.0, 1.0, 1.0), 0.731914),
        (Matern(2.5, 1.0, 1.0), 0.828649),
        (PiecewisePolynomial(1, 1.0, 1.0), 0.3125),
        (PiecewisePolynomial(2, 1.0, 1.0), 0.171875),
    ],
)
def test_published_values_at_half_a_lengthscale(kernel, value):
    assert gram(kernel, [0], [0.5]).item() == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(("kernel", "value"), [(RBF(1.0, 1.0), 0.606531), (Matern(2.5, 1.0, 1.0), 0.523994)])
def test_neighbours_stay_apart_at_unix_seconds(kernel, value):
    matrix = gram(kernel, [0, 1, 1.7e9, 1.7e9 + 1])
    assert [matrix[0, 1], matrix[2, 3]] == pytest.approx([value] * 2, abs=1e-6)


def test_periodic_between_two_sets_at_unix_seconds():
    x = 1.7e9 + np.arange(26)
    assert gram(Periodic(7.0, 1.0, 1.0), x, x[:-1])[1, 0] == pytest.approx(0.686252, abs=1e-6)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(RBF([0.5, 2.0, 1.0], 3.0), sk.RBF([0.5, 2.0, 1.0]))]
    + [(Matern(nu, [0.5, 2.0, 1.0], 3.0), sk.Matern([0.5, 2.0, 1.0], nu=nu)) for nu in (0.5, 0.8, 1.5, 2.5, 7.0)],
)
def test_lengthscale_for_each_input_agrees_with_scikit_learn(ours, theirs):
    x = np.random.default_rng(0).normal(size=(12, 3))
    np.testing.assert_allclose(gram(ours, x), 3 * theirs(x), atol=1e-10)


def test_periodic_is_a_product_over_inputs():
    x = np.random.default_rng(0).normal(size=(12, 2))
    expected = sk.ExpSineSquared(0.7, 1.3)(x[:, :1]) * sk.ExpSineSquared(2.0, 0.4)(x[:, 1:])
    np.testing.assert_allclose(gram(Periodic([1.3, 0.4], [0.7, 2.0], 1.0), x), expected, atol=1e-12)


def test_seasonal_is_its_three_terms():
    x = np.linspace(0, 9, 15)[:, None]
    season = sk.ExpSineSquared(0.8, 2.0) * sk.RBF(6.0)
    expected = 3 * sk.RBF(20.0)(x) + 2 * season(x) + 0.5 * sk.Matern(0.7, nu=1.5)(x)
    np.testing.assert_allclose(gram(SmoothSeasonal(2.0, 0.8, 6.0, 2.0, 20.0, 3.0, 0.7, 0.5), x), expected, atol=1e-12)
    seasons = [sk.ExpSineSquared(0.8, period) * sk.Matern(6.0, nu=0.5) for period in (2.0, 5.0)]
    expected = 3 * sk.Matern(20.0, nu=1.5)(x) + 2 * seasons[0](x) + seasons[1](x) + 0.5 * sk.Matern(0.7, nu=0.5)(x)
    kernel = Seasonal(None, 0.8, 6.0, [2.0, 1.0], 20.0, 3.0, 0.7, 0.5, seasons=[2.0, 5.0], harmonics=20)
    np.testing.assert_allclose(gram(kernel, x), expected, atol=1e-12)
    np.testing.assert_allclose(gram(QuasiPeriodic(2.0, 0.8, 6.0, 1.0), x), season(x), atol=1e-12)


@pytest.mark.parametrize("order", [1, 2])
def test_arc_cosine_is_a_wide_network(order):
    rng = np.random.default_rng(0)
    x = rng.normal(5, 1, (5, 2))
    u = np.column_stack([(x - x.mean(0)) / 2, np.full(5, 0.5)])
    hidden = np.maximum(u @ rng.standard_normal((3, 1_000_000)), 0) ** order
    kernel = on_data(ArcCosine(order, 2.0, 1.0, 0.25), x, x[:, 0])
    np.testing.assert_allclose(gram(kernel, x), 2 * hidden @ hidden.T / 1e6, rtol=0.02, atol=1e-3)


def bessel_form(r, nu):
    z = mpmath.sqrt(2 * nu) * r
    return 2 ** (1 - nu) / mpmath.gamma(nu) * z**nu * mpmath.besselk(nu, z)


@given(log_nu=st.floats(np.log(0.1), np.log(50)), log_r=st.floats(-45, 3))
def test_matern_and_its_gradients_agree_with_mpmath(log_nu, log_r):
    r, nu = (torch.tensor([[np.exp(each)]], requires_grad=True) for each in (log_r, log_nu))
    value = matern_table.correlation(r, nu[0])
    value.backward()
    with mpmath.workdps(40):
        at, step = (mpmath.mpf(r.item()), mpmath.mpf(nu.item())), mpmath.mpf("1e-12")
        by_log_r = (bessel_form(at[0] * (1 + step), at[1]) - bessel_form(at[0] * (1 - step), at[1])) / (2 * step)
        by_nu = (bessel_form(at[0], at[1] + step) - bessel_form(at[0], at[1] - step)) / (2 * step)
        assert value.item() == pytest.approx(float(bessel_form(*at)), rel=1e-10)
    assert [(r * r.grad).item(), nu.grad.item()] == pytest.approx([float(by_log_r), float(by_nu)], rel=1e-7, abs=1e-9)


@pytest.mark.parametrize("nu", [0.1, 1.0, 50.0])
def test_matern_at_zero_and_far_apart(nu):
    r, smoothness = (
        torch.tensor([[0.0, 1e9]], dtype=torch.float64, requires_grad=True),
        torch.tensor([nu], dtype=torch.float64, requires_grad=True),
    )
    value = matern_table.correlation(r, smoothness)
    value.sum().backward()
    assert [*value[0].tolist(), *r.grad[0].tolist(), smoothness.grad.item()] == pytest.approx(
        [1, 0, 0, 0, 0], abs=1e-12
    )


def test_spectral_mixture_sums_its_weights_at_zero_in_two_dimensions():
    kernel = SpectralMixture(2, [0.5, 1.5], [0.1, 0.2, 0.3, 0.4], [0.05] * 4)
    envelope = np.exp(-2 * np.pi**2 * 0.05**2 * 5)
    waves = np.cos(2 * np.pi * np.array([[0.1, 0.4], [0.3, 0.8]])).prod(1)
    np.testing.assert_allclose(gram(kernel, [[0, 0]], [[0, 0], [1, 2]])[0], [2, envelope * waves @ [0.5, 1.5]])


@pytest.mark.parametrize("spacing", [1e-6, 0.1, 86400.0])
def test_spectral_mixture_starts_on_the_peak_in_any_units(spacing):
    x = spacing * np.arange(200)
    kernel = on_data(SpectralMixture(2), x, np.sin(2 * np.pi * 0.05 * np.arange(200)))
    assert kernel.starts()["frequency"][0].item() * spacing == pytest.approx(0.05, rel=0.02)


@pytest.mark.parametrize("kernel", [FKL(), SpectralMixture(2, [1.0, 2.0], [0.0, 0.9], [0.1, 0.05])])
def test_kernel_is_the_cosine_transform_of_its_spectrum(kernel):
    x = np.linspace(0, 10, 50)
    adapted = on_data(kernel, x, np.sin(3 * x))
    frequency, density = (each.detach().numpy() for each in adapted.spectrum(adapted.starts(), 0))
    integral = trapezoid(np.cos(2 * np.pi * np.outer(x, frequency)) * density, frequency)
    np.testing.assert_allclose(gram(adapted, x[:1], x)[0], integral, atol=1e-9 if isinstance(kernel, FKL) else 0.02)


def test_fkl_grid_stops_at_nyquist_and_never_wraps_in_its_range():
    x = np.linspace(0, 10, 51)
    kernel = on_data(FKL(horizon=30.0), x, np.sin(3 * x))
    assert kernel.spectrum(kernel.starts(), 0)[0].max() <= 2.5 + 1e-9
    assert 1 / (2 * kernel.step.item()) >= 40
    gram(kernel, [40.0], x)
    with pytest.raises(KernelgapError, match=r"kernel\.horizon"):
        gram(kernel, [40.1], x)


POSITIVE = st.floats(0.05, 20)


@given(sigma=POSITIVE, rho=POSITIVE, quality=st.floats(0.01, 0.49) | st.floats(0.51, 100), excess=POSITIVE)
def test_the_oscillators_are_celerite2s(sigma, rho, quality, excess):
    lags = np.r_[0, np.geomspace(1e-3, 100, 40)]
    for ours, theirs, settings in (
        (SHO, terms.SHOTerm, {"rho": rho, "Q": quality}),
        (SHO, terms.SHOTerm, {"rho": rho, "tau": quality * rho / np.pi}),
        (Rotation, terms.RotationTerm, {"period": rho, "Q0": quality, "dQ": excess, "f": excess / 20}),
    ):
        expected = theirs(sigma=sigma, **settings).get_value(lags)
        np.testing.assert_allclose(gram(ours(sigma, **settings), [0], lags)[0], expected, atol=1e-9 * sigma**2)


def test_critical_damping_is_a_matern_three_halves():
    x = np.linspace(0, 9, 20)
    np.testing.assert_allclose(gram(SHO(2.0, 2 * np.pi / 3**0.5, 0.5), x), gram(Matern(1.5, 1.0, 4.0), x), atol=1e-9)


@given(shape=st.floats(0.2, 10))
def test_a_periodic_kernels_harmonics_are_bessel_functions(shape):
    shares = cosine_series(torch.tensor([shape], dtype=torch.float64), 12)[0]
    np.testing.assert_allclose(shares, np.r_[1, [2] * 12] * special.ive(range(13), shape**-2), atol=1e-12)
