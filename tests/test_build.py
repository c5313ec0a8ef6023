"""GPyTorch kernels named in configuration."""

import numpy as np
import pytest
from sklearn.gaussian_process import kernels as sk

from helpers import gram, on_data, wave
from kernelgap import KernelgapError, fit, score
from kernelgap.inference import Bayes, Lengthscale, Optimize
from kernelgap.kernels import Matern
from kernelgap.methods.building import instantiate
from kernelgap.models import DCT, GP, Deep, StudentT


def named(name, **keys):
    return {"_target_": f"gpytorch.kernels.{name}"} | keys


def test_a_lengthscale_that_gpytorch_would_ignore_is_held():
    x = np.linspace(0, 9, 7)[:, None]
    node = named(
        "ScaleKernel",
        outputscale=0.1,
        base_kernel=named(
            "AdditiveKernel", _args_=[named("MaternKernel", nu=1.5, lengthscale=5), named("RBFKernel", lengthscale=0.3)]
        ),
    )
    np.testing.assert_allclose(
        gram(on_data(instantiate(node, "kernel"), x, x[:, 0]), x),
        0.1 * (sk.Matern(5, nu=1.5) + sk.RBF(0.3))(x),
        atol=1e-9,
    )


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (named("RBFKernel", lenghtscale=1), "Did you mean lengthscale"),
        (named("MaternKernel", nu=0.7), "nu expected"),
        (named("Absent"), "cannot be imported"),
        (named("PolynomialKernel"), "power is required"),
    ],
)
def test_mistakes_are_named(node, message):
    with pytest.raises(KernelgapError, match=message):
        instantiate(node, "kernel")


@pytest.mark.parametrize(
    ("dims", "model", "inference"),
    [
        (2, GP(), Optimize()),
        (1, StudentT(), Lengthscale(4)),
        (1, DCT(nodes=15, tau=0.0), Optimize()),
        (1, Deep(widths=(3,)), Optimize(iterations=3)),
        (1, GP(noise_std=0.2), Bayes(budget=1, samples=5)),
    ],
)
def test_a_gpytorch_matern_gives_what_ours_gives(dims, model, inference):
    data = wave(20, dims)
    theirs, ours = (
        score(fit(data, kernel, model, inference), data)
        for kernel in (instantiate(named("MaternKernel", nu=1.5), "kernel"), Matern(1.5))
    )
    assert theirs == pytest.approx(ours, abs=2e-3)


@pytest.mark.parametrize("keys", [{}, {"num_dims": 1}])
def test_random_features_are_the_same_each_time(keys):
    x = np.linspace(0, 9, 7)
    np.testing.assert_array_equal(
        *(gram(on_data(instantiate(named("RFFKernel", num_samples=5, **keys), "kernel"), x, x), x) for _ in range(2))
    )
