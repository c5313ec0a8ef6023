"""How smooth a kernel is, by its eigenspectrum; and the spectral densities of spectral kernels."""

from dataclasses import dataclass
from itertools import product

import gpytorch
import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from kernelgap.errors import KernelgapError
from kernelgap.hyperparameters import Values
from kernelgap.kernels import Kernel
from kernelgap.kernels.foreign import as_kernel
from kernelgap.methods import Fitted
from kernelgap.methods.fitted_gp import FittedGP
from kernelgap.methods.networks.base import FittedNetwork
from kernelgap.models import GP
from kernelgap.models.distributions import TAIL
from kernelgap.models.groups import for_tasks
from kernelgap.models.process import take
from kernelgap.observations import Array, Observations, Scales

__all__ = ["decay_rate", "eigenspectrum", "fitted_eigenspectrum", "prior_draws"]

POINTS = 1000
SLOPE_INDICES = 99
SETTINGS_FOR_A_SPECTRUM = 8


def _eigenvalues(gram: torch.Tensor) -> Array:
    """A median over any settings."""
    rows = gram.shape[-1]
    eigenvalues = torch.linalg.eigvalsh(gram.detach().reshape(-1, rows, rows)).flip(-1).median(0).values.cpu().numpy()
    return eigenvalues[eigenvalues > rows * np.finfo(float).eps * eigenvalues[0]]


def eigenspectrum(
    kernel: Kernel | gpytorch.kernels.Kernel, model: GP | None = None, x: ArrayLike | None = None, seed: int = 0
) -> Array:
    """The Gram matrix's eigenvalues above rounding level, largest first, by default on 1,000 uniform points in (0, 1).

    Hyperparameters without a number take their first starting value. The seed also draws a network's weights.

    >>> len(eigenspectrum(Matern(nu=0.5), x=np.arange(20.0)))
    20
    """
    rng = np.random.default_rng(seed)
    inputs = rng.uniform(size=POINTS) if x is None else np.asarray(x)
    rows = Observations.of(inputs, np.resize([1.0, -1.0], len(inputs)))
    on_data = (model or GP()).transform(as_kernel(kernel), seed).for_data(Scales.of(rows))
    points = torch.tensor(rows.x)
    return _eigenvalues(on_data.between(points, points)(on_data.starts()))


def fitted_eigenspectrum(fitted: Fitted) -> Array:
    """The same for a fitted GP, across the first task's training inputs (at most 1,000), as a median over settings.

    For a network or a deep GP, the kernel is that of its last layer, averaged over the layers below.

    >>> len(fitted_eigenspectrum(kg.fit(data, Matern(nu=0.5))))
    48
    """
    if isinstance(fitted := fitted.core, FittedNetwork):
        rows = fitted.training.rows[fitted.training.rows.task == 0]
        return _eigenvalues(fitted.gram(fitted.data.inputs(rows[_spread_over(len(rows), POINTS)])))
    if not isinstance(fitted, FittedGP):
        raise KernelgapError("Only a GP or a network has an eigenspectrum")
    posterior = fitted.posterior
    process = posterior.process
    x = next(iter(process.scales.series)).x
    points = process.tensor(x[_spread_over(len(x), POINTS)])
    values = for_tasks(take(posterior.values, _spread_over(len(posterior), SETTINGS_FOR_A_SPECTRUM)), [0])
    return _eigenvalues(process.kernel.between(points, points)(values))


def _spread_over(count: int, most: int) -> Array:
    return np.unique(np.linspace(0, count - 1, most).astype(int))


def decay_rate(eigenvalues: Array) -> float:
    """Minus the slope of log eigenvalue on log index, over the first 99. A Matérn kernel's nears 2 nu + 1.

    >>> round(decay_rate(np.arange(1.0, 100) ** -3), 6)
    3.0
    """
    if len(leading := eigenvalues[:SLOPE_INDICES]) < 2:
        raise KernelgapError(
            "The Gram matrix has fewer than two eigenvalues above rounding level, so it has no decay rate"
        )
    return -np.polyfit(np.log(np.arange(1, len(leading) + 1)), np.log(leading), 1)[0].item()


@dataclass(frozen=True)
class Spectra:
    """Draws of a one-sided spectral density along one input, in cycles per unit of x, and of its kernel."""

    frequency: Array  # (F,)
    density: Array  # (B, F)
    lag: Array  # (L,)
    covariance: Array  # (B, L)

    @staticmethod
    def of(kernel: Kernel, values: Values, scales: Scales, dim: int = 0, factor: float = 1.0) -> Spectra | None:
        if (spectrum := kernel.spectrum(values, dim)) is None:
            return None
        frequency, density = spectrum
        lags = frequency.new_zeros(600, scales.dims)
        lags[:, dim] = torch.linspace(0, scales.span[dim], len(lags), dtype=torch.float64)
        covariance = kernel.between(lags[:1], lags)(values)
        arrays = (
            frequency,
            factor * density.reshape(-1, len(frequency)),
            lags[:, dim],
            factor * covariance.reshape(-1, len(lags)),
        )
        return Spectra(*(array.detach().cpu().numpy() for array in arrays))


def posterior_spectra(fitted: Fitted, task: int = 0, dim: int = 0) -> Spectra | None:
    """None unless the method is a GP with a spectral kernel."""
    if not isinstance(fitted := fitted.core, FittedGP):
        return None
    process, values = fitted.posterior.process, for_tasks(fitted.posterior.values, [task])
    return Spectra.of(process.kernel, values, process.scales, dim, process.levels.unit[task] ** 2)


def spectrum_table(fitted: Fitted) -> pd.DataFrame | None:
    """Every task's spectrum along every input: the median, since a few tall draws would decide a mean, and a 95% band.

    The columns `task` and `input` appear where there are several.
    """
    if not isinstance(fitted := fitted.core, FittedGP):
        return None
    process, columns, parts = fitted.posterior.process, fitted.columns, {}
    for (task, label), (dim, name) in product(enumerate(columns.tasks), enumerate(columns.x)):
        if (spectrum := process.kernel.spectrum(for_tasks(fitted.posterior.values, [task]), dim)) is None:
            return None
        frequency, density = (tensor.cpu().numpy() for tensor in spectrum)
        density = process.levels.unit[task] ** 2 * density.reshape(-1, len(frequency))
        lower, median, upper = np.quantile(density, [TAIL, 0.5, 1 - TAIL], axis=0)
        parts[label, name] = pd.DataFrame({"frequency": frequency, "density": median, "lower": lower, "upper": upper})
    table = pd.concat(parts, names=["task", "input"]).reset_index(["task", "input"])
    several = {"task": bool(columns.task), "input": len(columns.x) > 1}
    return table.drop(columns=[name for name, shown in several.items() if not shown])


def prior_draws(kernel: Kernel, x: ArrayLike, count: int = 5, seed: int = 0) -> tuple[Spectra, Array]:
    """Spectra and kernels from a spectral kernel's prior, and one function (count, N) at inputs x from each.

    >>> prior_draws(FKL(), np.arange(30.0), count=2)[1].shape
    (2, 30)
    """
    rng, inputs = np.random.default_rng(seed), np.asarray(x, dtype=float)
    scales = Scales.of(Observations.of(inputs, rng.standard_normal(len(inputs))))
    on_data = kernel.for_data(scales)
    values = {name: value.detach().expand(count, -1) for name, value in on_data.starts().items()}
    for name, hyperparameter in on_data.hyperparameters.items():
        if hyperparameter.role == "latent":
            values[name] = torch.tensor(rng.standard_normal((count, hyperparameter.size)))
    if (spectra := Spectra.of(on_data, values, scales)) is None:
        raise KernelgapError("prior_draws needs a spectral kernel: FKL or SpectralMixture")
    points = torch.tensor(scales.train.x)
    grams = on_data.between(points, points)(values).numpy()
    return spectra, np.stack(
        [rng.multivariate_normal(np.zeros(len(gram)), gram, method="eigh", check_valid="ignore") for gram in grams]
    )
