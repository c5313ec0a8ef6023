import numpy as np
import pandas as pd
import pytest
import torch
from scipy.fft import dct

from helpers import gram, on_data, wave
from kernelgap import Holdout, KernelgapError, fit, from_frame, score
from kernelgap.data import gap
from kernelgap.inference import Optimize
from kernelgap.inference.space import Space
from kernelgap.kernels import RBF, Flat, Matern, RandomWalk
from kernelgap.models import DCT, GP, Deep, Interpolator

GRID = np.linspace(-1, 1, 30)
BASE = Matern(1.5, 0.6, 2.0)


def filtered(**options):
    return DCT(nodes=30, horizon=0.0, **options).transform(BASE, 0).adapt(GRID, GRID).kernel


@pytest.mark.parametrize("tau", [0.0, -0.7, 1.5])
def test_dct_is_the_papers_gram_matrix_on_the_grid(tau):
    transform = dct(np.eye(30), axis=0, norm="ortho")
    a = transform.T @ np.diag(np.arange(1, 31) ** -tau) @ transform
    np.testing.assert_allclose(gram(filtered(tau=tau), GRID), a @ gram(BASE, GRID) @ a.T, atol=1e-10)


def test_dct_is_continuous_unless_snapped():
    inside, halfway = GRID[10] + np.array([0, 0.02]), (GRID[10] + GRID[11]) / 2 + np.array([-1e-9, 1e-9])
    smooth, snapped = filtered(tau=0.5), filtered(tau=0.5, snap=True)
    np.testing.assert_allclose(*gram(smooth, halfway, GRID), atol=1e-7)
    np.testing.assert_array_equal(*gram(snapped, inside, GRID))
    assert np.ptp(gram(snapped, halfway, GRID), axis=0).max() > 0.01


def test_dct_refuses_inputs_where_it_would_mirror():
    posterior = fit(wave(), BASE, DCT(horizon=2.0, nodes=30))
    with pytest.raises(KernelgapError, match=r"model\.horizon"):
        posterior.predict([12.5])


@pytest.mark.parametrize("seed", range(3))
def test_dct_optimiser_beats_a_brute_force_search_of_the_modes(seed):
    data = gap(seed=seed)
    posterior = fit(data, Matern(2.5), DCT(noise_std=0.01, nodes=60, horizon=0.5), Optimize())
    process = posterior.posterior.process
    axes = np.meshgrid(np.geomspace(0.03, 100, 14), np.geomspace(1e-3, 1e3, 14), np.linspace(-4, 2, 14))
    grid = {
        name: process.tensor(each.reshape(-1, 1, 1))
        for name, each in zip(("lengthscale", "variance", "tau"), axes, strict=True)
    }
    assert (
        posterior.log_evidence().item() >= process.log_likelihood(Space(process).fixed | grid).nan_to_num(-np.inf).max()
    )


def test_deep_kernel_is_its_base_on_a_torch_network():
    x = np.random.default_rng(0).normal(size=(9, 3))
    kernel = on_data(Deep(widths=(5, 4)).transform(RBF(0.7, 2.0), 0), x, x[:, 0])
    layers = [torch.nn.Linear(*each).double() for each in ((3, 5), (5, 4), (4, 2))]
    for layer, weights in zip(layers, kernel.starts()["weights"].split([20, 24, 10]), strict=True):
        matrix = weights.view(-1, layer.out_features) / layer.in_features**0.5
        layer.weight.data, layer.bias.data = matrix[:-1].T, matrix[-1]
    network = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    outputs = network(torch.tensor((x - x.mean(0)) / x.std(0))).detach()
    np.testing.assert_allclose(gram(kernel, x), gram(RBF(0.7, 2.0), outputs), atol=1e-12)


def test_deep_is_seeded_and_fits_closer_than_its_base():
    data = wave()
    first, again, other = (
        score(fit(data, RBF(), Deep(widths=(20,)), Optimize(iterations=60), seed), data) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert first["nlml_train"] < score(fit(data, RBF()), data)["nlml_train"]


def test_linear_mean_is_generalised_least_squares():
    data = wave(dims=2)
    found = fit(data, BASE, GP("linear", 0.3)).hyperparameters
    inverse = np.linalg.inv(gram(BASE, data.train.x) + 0.09 * np.eye(len(data.train)))
    basis = np.column_stack([np.ones(len(data.train)), data.train.x - data.train.x.mean(0)])
    expected = np.linalg.solve(basis.T @ inverse @ basis, basis.T @ inverse @ data.train.y)
    assert [found[name] for name in ("mean", "mean_slope.0", "mean_slope.1")] == pytest.approx(expected)


@pytest.mark.parametrize("holdout", ["gap", "end"])
def test_the_trivial_rivals_are_the_mean_and_linear_interpolation(holdout):
    rows = wave(50, even=True).rows
    data = from_frame(pd.DataFrame({"x": rows.x[:, 0], "y": rows.y}), holdout=Holdout(holdout))
    flat = fit(data, Flat(), inference=Optimize()).predict(data.ood.x)
    np.testing.assert_allclose(
        flat[["mean", "std"]], [[data.train.y.mean(), data.train.y.std()]] * len(flat), rtol=1e-4
    )
    line = fit(data, RandomWalk(), Interpolator(), Optimize()).predict(data.ood.x)["mean"]
    np.testing.assert_allclose(line, np.interp(data.ood.x[:, 0], data.train.x[:, 0], data.train.y), atol=1e-3)
