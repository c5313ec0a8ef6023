"""Each solver against the dense one, and the dense one against NumPy."""

from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import gram, on_data
from kernelgap.errors import KernelgapError
from kernelgap.kernels import FKL, RBF, ArcCosine, Matern, Seasonal, Sum, from_formula
from kernelgap.models import DCT, GP
from kernelgap.models.process import Process
from kernelgap.observations import Observations, lattice
from kernelgap.solvers import Dense, Features, Series, StateSpace, Toeplitz, Vecchia, choose

CPU = torch.device("cpu")
CASES = {
    "matern12": (StateSpace, Matern(0.5)),
    "matern32": (StateSpace, Matern(1.5)),
    "matern52": (StateSpace, Matern(2.5)),
    "sum": (StateSpace, from_formula("matern12 + linear + matern32 * matern52 + linear * matern12")),
    "oscillators": (StateSpace, from_formula("sho + rotation + sho(Q=0.5) * matern12 + sho(tau=0.2)")),
    "seasonal": (StateSpace, Seasonal(seasons=[1.3, 4.0], harmonics=3)),
    "vecchia": (partial(Vecchia, count=50), Matern()),
    "vecchia_sum": (partial(Vecchia, count=50), from_formula("rbf * periodic + arccos1 + linear")),
    "toeplitz": (Toeplitz, Matern()),
    "toeplitz_fkl": (Toeplitz, FKL()),
    "dct": (Features, DCT(nodes=20).transform(Matern(1.5), 0)),
    "dct_wide": (Features, DCT(nodes=80).transform(RBF(), 0)),
    "fkl": (Features, FKL(frequencies=10)),
}


def problem(kernel, seed, rows=50, even=False, uneven_noise=False, settings=2):
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 10, rows) if even else np.sort(rng.uniform(0, 10, rows).round(1) * np.pi / 3)  # with repeats
    y = np.sin(x) + 0.1 * rng.standard_normal(rows)
    adapted = on_data(kernel, x, y)
    values = adapted.starts() | {"noise_std": torch.tensor([0.2], dtype=torch.float64)}
    values = {
        name: (value * torch.tensor(rng.uniform(0.7, 1.3, (settings, 1, 1)))).detach().requires_grad_()
        for name, value in values.items()
    }
    noise = rng.uniform(0, 0.1, rows) * uneven_noise
    targets = torch.tensor(np.stack([np.ones(rows), y], 1)[None], requires_grad=True)
    return (adapted, torch.tensor(x[:, None]), torch.tensor(noise if uneven_noise else noise[:1]), targets), values


def everything(kind, arguments, values):
    kernel, x, known, targets = arguments
    solver, noise = kind(kernel, x), known + values["noise_std"] ** 2
    logdet, quad = solver.terms(values, noise, targets)
    total = logdet.sum() + (quad * torch.tensor([[0.3, -1.0], [0.5, 2.0]])).sum()
    gradients = torch.autograd.grad(total, [targets, *values.values()], materialize_grads=True)
    asked, terms = torch.cat([torch.linspace(-1, 11, 9).double()[:, None], x[:2]]), [None]
    with torch.no_grad():
        terms += list(kernel.parts) if isinstance(kernel, Sum) else []
        moments = [each for term in terms for each in solver.conditional(values, noise, targets, term)(asked)]
    return [each.detach() for each in (logdet, quad, *gradients, *moments)]


@pytest.mark.parametrize(("solver", "kernel"), CASES.values(), ids=CASES)
@settings(max_examples=8)
@given(seed=st.integers(0, 1000), uneven_noise=st.booleans())
def test_terms_gradients_and_predictions_agree_with_dense(solver, kernel, seed, uneven_noise):
    arguments, values = problem(
        kernel, seed, even=solver is Toeplitz, uneven_noise=uneven_noise and solver is not Toeplitz
    )
    for ours, dense in zip(everything(solver, arguments, values), everything(Dense, arguments, values), strict=True):
        torch.testing.assert_close(ours, dense, rtol=1e-7, atol=1e-7 * (1 + dense.abs().max().item()))


@pytest.mark.parametrize(
    ("formula", "tolerance", "in_results"),
    [("periodic", 2e-8, 1e-5), ("periodic(lengthscale=0.3)", 2e-8, 1e-5), ("quasi_periodic", 2e-3, 0.05)],
)
def test_a_series_that_is_cut_short_keeps_to_its_stated_tolerance(formula, tolerance, in_results):
    arguments, values = problem(from_formula(formula), 0, uneven_noise=True)
    kernel, lags = arguments[0], torch.linspace(0, 30, 500).double()
    exact = kernel.at_lags(lags[:, None])(kernel.starts())[0]
    assert (kernel.form(kernel.starts()).covariance(lags) - exact).abs().max() < tolerance * exact[0]
    results = list(zip(everything(StateSpace, arguments, values), everything(Dense, arguments, values), strict=True))
    for ours, dense in results[:2] + results[-2:]:  # the terms and the predictions
        torch.testing.assert_close(ours, dense, rtol=0, atol=in_results * (1 + dense.abs().max().item()))


@pytest.mark.parametrize(
    ("kernel", "rows", "even"), [(Matern(), 30, False), (Matern(), 60, True), (ArcCosine(), 450, False)]
)
def test_dense_agrees_with_autograd_through_a_plain_inverse(kernel, rows, even):
    """The three cases fill the Gram matrix at once, from a table of lags, and in strips."""
    (adapted, x, noise, targets), values = problem(kernel, 0, rows, even, uneven_noise=True)
    matrix = adapted.between(x, x)(values) + torch.diag_embed(noise + values["noise_std"] ** 2)
    plain = sum(each.logdet() + (targets.mT @ each.inverse() @ targets).sum() for each in matrix[:, 0])
    logdet, quad = Dense(adapted, x).terms(values, noise + values["noise_std"] ** 2, targets)
    ours = logdet.sum() + quad.sum()
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(each, list(values.values())) for each in (ours, plain)), rtol=1e-6, atol=1e-6
    )


@pytest.mark.parametrize(
    ("solver", "kernel"), [(Dense, RBF()), *map(CASES.get, ["matern52", "dct", "oscillators", "vecchia"])]
)
def test_draws_have_the_prior_covariance(solver, kernel):
    (adapted, x, noise, _), _ = problem(kernel, 0, rows=25, uneven_noise=True)
    values = {name: each.detach()[None, None] for name, each in adapted.starts().items()} | {
        "noise_std": torch.full((1, 1, 1), 0.25).double()
    }
    draws = solver(adapted, x).draw(values, noise + 0.25**2, 4000, np.random.default_rng(0))
    expected = gram(adapted, x) + np.diag(noise.numpy() + 0.25**2)
    np.testing.assert_allclose(np.cov(draws), expected, atol=0.09 * expected.max())


@pytest.mark.parametrize("solver", ["dense", "toeplitz", "state_space"])
@pytest.mark.parametrize(("rows", "expected"), [(801, 242.294723), (2000, 1149.692348)])
def test_exact_past_800_points(solver, rows, expected):
    x = np.linspace(0, 100, rows)
    y = np.sin(x) + 0.1 * np.random.default_rng(0).standard_normal(rows)
    process = Process.of(Matern(1.5, 1.0, 1.0), GP(0.0, 0.1, solver), Observations.of(x, y))
    values = {name: process.tensor(each.starts[:, None]) for name, each in process.hyperparameters.items()}
    assert process.log_likelihood(values).item() == pytest.approx(expected, abs=1e-6)


def test_the_solver_follows_what_the_kernel_offers():
    even, uneven = np.arange(1000.0)[:, None], np.sort(np.random.default_rng(0).random(1000))[:, None]
    filtered = on_data(DCT().transform(RBF(), 0), uneven, uneven[:, 0])
    cases = [(Matern(1.5), uneven), (Matern(), even), (Matern(), uneven), (filtered, uneven), (Matern(1.5), even[:40])]
    assert [choose(Series(kernel, x, True, CPU)) for kernel, x in cases] == [
        StateSpace,
        Toeplitz,
        Dense,
        Features,
        Dense,
    ]
    with pytest.raises(KernelgapError, match="Choose from: auto, dense"):
        choose(Series(RBF(), uneven, True, CPU), "state_space")


@given(step=st.floats(1e-6, 1e6), shift=st.floats(-1e3, 1e3))
def test_months_lie_on_a_grid_of_days_and_jittered_points_on_none(step, shift):
    days = np.cumsum([0, 31, 28, 31, 30, 31, 30])
    found, index = lattice((days + shift) * step, 1000)
    assert found == pytest.approx(step)
    assert index.tolist() == days.tolist()
    assert lattice((days + shift + 1e-6 * (days == 59)) * step, 1000) is None
