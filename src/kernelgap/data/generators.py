"""The papers' synthetic problems. The seed alone fixes the draw."""

from collections.abc import Callable

import gpytorch
import numpy as np

from kernelgap.data.dataset import ID, OOD, TRAIN, Dataset
from kernelgap.data.training import Truth
from kernelgap.errors import SettingError
from kernelgap.kernels import Kernel, Matern, QuasiPeriodic, SpectralMixture
from kernelgap.kernels.foreign import as_kernel
from kernelgap.models import GP
from kernelgap.models.process import Process
from kernelgap.observations import Array, Observations
from kernelgap.runtime.resources import threads


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise SettingError(message)


def _drawn(kernel: Kernel, x: Array, split: Array, noise_std: float, rng: np.random.Generator) -> Dataset:
    _require(noise_std >= 0, f"noise_std must be zero or more, not {noise_std}")
    _require((split == TRAIN).any(), "n is too small to leave any training rows")
    order = np.argsort(x)
    x, split = x[order], split[order]
    process = Process.of(kernel, GP(0.0, noise_std), Observations.of(x, 0 * x))
    if unknown := [name for name, hyperparameter in process.hyperparameters.items() if not hyperparameter.held]:
        raise SettingError(f"truth.{unknown[0]} needs a number: data cannot be drawn from an unknown kernel")
    process.check_size()
    values, (group,) = process.starts(), process.groups
    with threads(0):  # so that the draw is the same to the last bit on any number of cores
        y = group.solver.draw(values, group.noise(values), 1, rng)[:, 0].numpy()
    return Dataset(Observations.of(x, y), split, truth=Truth(kernel, noise_std))


def gap(
    truth: Kernel | gpytorch.kernels.Kernel | None = None,
    n_train: int = 40,
    n_id: int = 100,
    n_ood: int = 100,
    gap: float = 1.0,
    noise_std: float = 0.01,
    seed: int = 0,
) -> Dataset:
    """One draw from a GP on [-1, 1], with the OOD rows in a gap of width `gap` in the middle.

    Args:
        truth: Its kernel, with a number for every hyperparameter. None is a Matérn-1/2 of lengthscale 100.
        n_train: Rows outside the gap.
        n_id: Held-out rows outside it.
        n_ood: Held-out rows inside it.
        gap: Its width.
        noise_std: Of every row.
        seed: It fixes the draw.

    >>> len(gap(n_train=20).train)
    20
    """
    _require(n_train >= 1, f"n_train must be at least 1, not {n_train}")
    _require(min(n_id, n_ood) >= 0, "n_id and dataset.n_ood must be zero or more")
    _require(0 <= gap < 2, f"gap must be at least 0 and below 2, not {gap}")
    rng, n_ood = np.random.default_rng(seed), n_ood * (gap > 0)
    sides = np.resize([-1, 1], n_train + n_id) * rng.uniform(gap / 2, 1, n_train + n_id)
    x = np.concatenate([sides, rng.uniform(-gap / 2, gap / 2, n_ood)])
    kernel = Matern(0.5, 100.0, 1.0) if truth is None else as_kernel(truth)
    return _drawn(kernel, x, np.repeat([TRAIN, ID, OOD], [n_train, n_id, n_ood]), noise_std, rng)


def _line(end: float, n: int, held_out: Callable[[Array], Array]) -> tuple[Array, Array]:
    _require(n >= 4, f"n must be at least 4, not {n}")
    x = np.linspace(-end, end, n)
    return x, np.where(held_out(np.abs(x)), OOD, TRAIN)


def sinc(n: int = 150, noise_std: float = 0.01, seed: int = 0) -> Dataset:
    """Three sinc functions, with the middle one held out.

    It has `n` evenly spaced rows with noise of `noise_std`, which `seed` draws.

    >>> len(sinc().ood)
    44
    """
    _require(noise_std >= 0, f"noise_std must be zero or more, not {noise_std}")
    x, split = _line(15, n, lambda distance: distance < 4.5)
    y = np.sinc(x + 10) + np.sinc(x) + np.sinc(x - 10) + noise_std * np.random.default_rng(seed).standard_normal(n)
    return Dataset(Observations.of(x, y), split)


def two_peaks(n: int = 200, noise_std: float = 0.05, seed: int = 0) -> Dataset:
    """A GP whose spectrum is two Gaussians, with both ends held out.

    It has `n` evenly spaced rows with noise of `noise_std`, which `seed` draws.

    >>> len(two_peaks().ood)
    60
    """
    kernel = SpectralMixture(2, weight=[0.4, 0.5], frequency=[0.2, 0.9], width=[0.02, 0.01])
    return _drawn(kernel, *_line(10, n, lambda distance: distance > 7), noise_std, np.random.default_rng(seed))


def quasi_periodic(n: int = 150, noise_std: float = 0.05, seed: int = 0) -> Dataset:
    """A periodic GP that drifts, with both ends held out.

    It has `n` evenly spaced rows with noise of `noise_std`, which `seed` draws.

    >>> len(quasi_periodic().ood)
    44
    """
    kernel = QuasiPeriodic(period=1.7, shape=1.0, lengthscale=2.0, variance=1.0)
    return _drawn(kernel, *_line(7, n, lambda distance: distance > 5), noise_std, np.random.default_rng(seed))
