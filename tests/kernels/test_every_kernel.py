"""One suite of checks over every kernel."""

import gpytorch
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from helpers import gram, on_data
from kernelgap.errors import KernelgapError
from kernelgap.kernels import (
    FKL,
    RBF,
    ArcCosine,
    Foreign,
    Linear,
    Matern,
    Periodic,
    PiecewisePolynomial,
    Product,
    QuasiPeriodic,
    Seasonal,
    SmoothSeasonal,
    SpectralMixture,
    Sum,
    from_formula,
)

KERNELS = {
    "matern": Matern(),
    "matern32": Matern(1.5),
    "rbf": RBF(),
    "arccos1": ArcCosine(1),
    "arccos2": ArcCosine(2),
    "piecewise1": PiecewisePolynomial(1),
    "piecewise2": PiecewisePolynomial(2),
    "periodic": Periodic(),
    "quasi_periodic": QuasiPeriodic(),
    "seasonal": Seasonal(),
    "smooth_seasonal": SmoothSeasonal(),
    "oscillators": from_formula("sho(0) + rotation(0)"),
    "spectral_mixture": SpectralMixture(2),
    "fkl": FKL(),
    "fkl_separate": FKL(shared=False),
    "sum": Sum(a=RBF(), b=Product(c=Periodic(), d=Matern())),
    "linear": Linear(),
    "formula": from_formula("(rbf + linear) * periodic(0) + matern12"),
    "foreign": Foreign(gpytorch.kernels.RQKernel()),
}
every_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)


def sample(seed, dims):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(14, dims)).round(1)
    return x, np.sin(x.sum(1))


@every_kernel
@given(seed=st.integers(0, 1000), dims=st.integers(1, 4))
def test_gram_is_symmetric_and_positive_semidefinite(kernel, seed, dims):
    x, y = sample(seed, dims)
    adapted = on_data(kernel, x, y)
    matrix = gram(adapted, x)
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-10 * matrix.max())
    assert np.linalg.eigvalsh(matrix).min() > -1e-9 * matrix.max()
    np.testing.assert_allclose(kernel.adapt(x, y)(torch.tensor(x), diag=True).detach(), matrix.diagonal(), rtol=1e-9)


@every_kernel
@pytest.mark.parametrize("dims", [1, 2])
def test_gradients_match_finite_differences(kernel, dims):
    x, y = sample(0, dims)
    adapted = on_data(kernel, x, y)
    function = adapted.between(torch.tensor(x), torch.tensor(x))
    values = {name: (1.013 * value).detach().requires_grad_() for name, value in adapted.starts().items()}
    assert torch.autograd.gradcheck(
        lambda *each: function(dict(zip(values, each, strict=True))),
        list(values.values()),
        eps=1e-8,
        atol=1e-4,
        fast_mode=True,
    )


class Plain(gpytorch.models.ExactGP):
    def __init__(self, x, y, kernel):
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        self.kernel = kernel

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(torch.zeros_like(x[:, 0]), self.kernel(x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", ["matern", "arccos1", "fkl"])
def test_trains_and_predicts_in_a_plain_gpytorch_model(name, dtype):
    x = torch.linspace(0, 6, 30, dtype=dtype)
    model = Plain(x, x.sin(), KERNELS[name].adapt(x, x.sin()))
    model.likelihood.to(dtype).noise = 0.01
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    before = likelihood(model(x), x.sin())
    before.backward()
    with torch.no_grad():
        for parameter in model.kernel.parameters():
            if parameter.requires_grad:
                parameter += 0.02 * parameter.grad / parameter.grad.norm()
        assert likelihood(model(x), x.sin()) > before
        middle = x[:-1] + 0.1
        assert (model.eval()(middle).mean - middle.sin()).abs().max() < 0.2


def test_hyperparameters_are_attributes_in_float64():
    kernel = Matern().adapt([0.0, 1.0], [0.0, 1.0])
    kernel.lengthscale, kernel.nu = 0.1, 0.7
    assert [kernel.lengthscale.item(), kernel.nu.item()] == pytest.approx([0.1, 0.7], rel=1e-15)


def test_a_kernel_with_unknowns_asks_for_data():
    with pytest.raises(KernelgapError, match="adapt"):
        FKL()(torch.zeros(2))


def test_gpytorch_kernels_keep_near_distances_at_unix_seconds():
    x = 1.7e9 + np.arange(30)
    periodic = Foreign(gpytorch.kernels.PeriodicKernel(), period_length=7.0, lengthscale=1.0, variance=1.0)
    assert gram(on_data(periodic, x, np.sin(x)), x, x[:-1])[1, 0] == pytest.approx(0.686252, abs=1e-6)
    x = [0, 1, 1.7e9, 1.7e9 + 1]
    rbf = Foreign(gpytorch.kernels.RBFKernel(), lengthscale=1.0, variance=1.0)
    assert gram(on_data(rbf, x, [0, 1, 0, 1]), x)[2, 3] == pytest.approx(0.606531, abs=1e-6)
