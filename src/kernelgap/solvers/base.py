"""The seam between kernels and models."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels import FeatureKernel, Kernel
from kernelgap.kernels.base import form_of
from kernelgap.kernels.forms import Form
from kernelgap.observations import Array

CACHE_SIZE = 2**17
"""Numbers in a temporary array that still fit in a core's cache."""
NEIGHBOURS = 30
CALL_SECONDS = 4e-4
LOADING_SECONDS = 1.3e-3
"""Of numba, as a share for each of a fit's likelihoods."""


class Terms(NamedTuple):
    """What a likelihood needs of K, the Gram matrix plus noise. Both are NaN where K is singular."""

    logdet: Tensor  # (...): log |K|
    quad: Tensor  # (..., C, C): Y' K^-1 Y


type Conditional = Callable[[Tensor], tuple[Tensor, Tensor]]
"""Maps new inputs (M, D) to the mean (..., M, C) of each target and the latent variance (..., M)."""


def in_blocks(moments: Conditional, rows: int) -> Conditional:
    """The same, `rows` inputs at a time. Small results kept between large temporaries would fragment the heap."""

    def blocked(x: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = moments(x[:rows])
        if len(x) <= rows:
            return mean, variance
        means = mean.new_empty(*mean.shape[:-2], len(x), mean.shape[-1])
        variances = variance.new_empty(*variance.shape[:-1], len(x))
        for start in range(0, len(x), rows):
            block = slice(start, start + rows)
            means[..., block, :], variances[..., block] = moments(x[block]) if start else (mean, variance)
        return means, variances

    return blocked


@dataclass(frozen=True)
class Series:
    """What a solver is chosen by."""

    kernel: Kernel
    x: Array  # (N, D), sorted
    even_noise: bool
    device: torch.device
    tasks: int = 1  # that share these inputs
    neighbours: int = NEIGHBOURS
    guide: Values | None = None  # a rough fit, by which near rows are found

    @cached_property
    def entry_seconds(self) -> float:
        """Roughly, for an entry of the Gram matrix and its gradient."""
        free = sum(not hyperparameter.held for hyperparameter in self.kernel.hyperparameters.values())
        return 2e-8 * max(1, free - 1) + 2e-9 * (self.x.shape[1] - 1)

    @property
    def features(self) -> int:
        return (self.kernel.feature_count or 0) if isinstance(self.kernel, FeatureKernel) else 0

    @cached_property
    def form(self) -> Form | None:
        """At the kernel's first start."""
        return form_of(self.kernel, self.kernel.starts()) if self.device.type == "cpu" else None


class Solver(ABC):
    """Linear algebra for one kernel on sorted inputs x (N, D), for batches (...) of hyperparameter values.

    Each call takes the noise variances, (..., N) or (..., 1), and the targets Y, (..., N, C).
    """

    name: ClassVar[str]
    least_gain = 1.0
    """How many times faster than another it must be, to be chosen."""

    def __init__(self, kernel: Kernel, x: Tensor) -> None:
        self.kernel, self.x = kernel, x

    @classmethod
    def of(cls, series: Series) -> Solver:
        return cls(series.kernel, torch.tensor(series.x, device=series.device))

    @staticmethod
    @abstractmethod
    def applies(series: Series) -> bool: ...

    @staticmethod
    @abstractmethod
    def seconds(series: Series) -> float:
        """Roughly, for a likelihood and its gradient on two cores."""

    @staticmethod
    def fixed_seconds(series: Series) -> float:
        """The part of those that a batch of settings pays once."""
        return CALL_SECONDS

    @staticmethod
    @abstractmethod
    def limit(series: Series) -> int:
        """The most rows."""

    @staticmethod
    @abstractmethod
    def memory(series: Series) -> int:
        """The bytes that it needs."""

    @classmethod
    def predicting_seconds(cls, series: Series) -> float:
        """Roughly, for as many predictions as rows."""
        return cls.seconds(series)

    @staticmethod
    def pilot_rows(series: Series) -> int:
        """A size at which trying many starts is cheap."""
        return 500

    @staticmethod
    def is_exact(series: Series) -> bool:
        return True

    @property
    @abstractmethod
    def footprint(self) -> int:
        """The numbers held for each setting, which sets how many go in a batch."""

    @abstractmethod
    def terms(self, values: Values, noise: Tensor, targets: Tensor) -> Terms:
        """Differentiable in all three."""

    @abstractmethod
    def conditional(self, values: Values, noise: Tensor, targets: Tensor, term: str | None = None) -> Conditional:
        """Of the function or, for a sum, of one `term` of it."""

    @abstractmethod
    def draw(self, values: Values, noise: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        """Noisy observations (N, count) from the prior, for one setting."""

    def _normal(self, rng: np.random.Generator, *shape: int) -> Tensor:
        return torch.tensor(rng.standard_normal(shape), device=self.x.device)
