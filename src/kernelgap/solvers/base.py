"""The seam between kernels and models."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels import Kernel

CACHE_SIZE = 2**17
"""Numbers in a temporary array that still fit in a core's cache."""


class Terms(NamedTuple):
    """What a likelihood needs of K, the Gram matrix plus noise. Both are NaN where K is singular."""

    logdet: Tensor  # (...): log |K|
    quad: Tensor  # (..., C, C): Y' K^-1 Y


Conditional: TypeAlias = Callable[[Tensor], tuple[Tensor, Tensor]]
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


class Solver(ABC):
    """Exact linear algebra for one kernel on fixed rows, for batches (...) of hyperparameter values.

    x (N, D) is sorted, and the targets Y are (G, N, C), where G is 1 or the last axis of the batch.
    Row n has noise variance `row_noise[n]` plus the square of the hyperparameter `noise_std`.
    """

    pilot_rows = 500
    """A size at which trying many starts is cheap."""

    def __init__(self, kernel: Kernel, x: Tensor, row_noise: Tensor, targets: Tensor) -> None:
        self.kernel, self.x, self.row_noise, self.targets = kernel, x, row_noise, targets

    @classmethod  # noqa: B027
    def compile(cls, kernel: Kernel) -> None:
        """Load any compiled code now, which first use would otherwise do, so that a fit can be timed without it."""

    @property
    @abstractmethod
    def footprint(self) -> int:
        """The numbers held for each setting, which sets how many go in a batch."""

    @abstractmethod
    def terms(self, values: Values) -> Terms:
        """Differentiable in the values."""

    @abstractmethod
    def conditional(self, values: Values) -> Conditional: ...

    @abstractmethod
    def draw(self, values: Values, count: int, rng: np.random.Generator) -> Tensor:
        """Noisy observations (N, count) from the prior, for one setting."""

    def noise(self, values: Values) -> Tensor:
        """(..., N)"""
        return values["noise_std"].square() + self.row_noise

    def _normal(self, rng: np.random.Generator, *shape: int) -> Tensor:
        return torch.tensor(rng.standard_normal(shape), device=self.x.device)
