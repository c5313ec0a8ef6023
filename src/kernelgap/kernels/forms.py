"""State-space forms, which stack under sums and take Kronecker products under products."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kernelgap.observations import Array


def _joined(tensors: Sequence[Tensor], dim: int) -> Tensor:
    """Concatenated along a trailing dimension, with their batches broadcast."""
    batch = np.broadcast_shapes(*(tensor.shape[:dim] for tensor in tensors))
    return torch.cat([tensor.expand(*batch, *tensor.shape[dim:]) for tensor in tensors], dim)


@dataclass(frozen=True)
class Form:
    """k(x, x') = (u l(x))' A(t - t') (v l(x')) for times t >= t', with a sparse transition A of size J.

    A(s + t) = A(s) A(t), which is all that a filter needs to be linear in the rows.
    """

    u: Array  # (J,)
    v: Tensor  # (..., J)
    pattern: Array  # (2, E): the row and column of each entry of A that is not zero
    transition: Callable[[Tensor], Tensor]  # maps steps (U,) to those entries (..., E, U)
    loading: Callable[[Tensor], Tensor] | None = None  # l: maps inputs (N, D) to (N, J); None stands for ones
    exact: bool = True  # False where a series was cut short

    @staticmethod
    def timeless(v: Tensor, loading: Callable[[Tensor], Tensor] | None = None) -> Form:
        """A state that never changes."""
        size = v.shape[-1]
        diagonal = np.tile(np.arange(size), (2, 1))
        return Form(np.ones(size), v, diagonal, lambda steps: steps.new_ones(size, len(steps)), loading)

    @staticmethod
    def rotations(cosine: Tensor, angular: Tensor, sine: Tensor | None = None, damping: Tensor | None = None) -> Form:
        """The sum over H terms of exp(-damping t) (cosine cos(angular t) + sine sin(angular t)). Each is (..., H)."""
        first = 2 * np.arange(count := angular.shape[-1])
        pattern = np.stack([np.r_[first, first, first + 1, first + 1], np.r_[first, first + 1, first, first + 1]])

        def transition(steps: Tensor) -> Tensor:
            angle = angular[..., None] * steps
            cos, sin = angle.cos(), angle.sin()
            if damping is not None:
                fade = (-damping[..., None] * steps).clamp_min(-230).exp()
                cos, sin = fade * cos, fade * sin
            return torch.cat([cos, sin, -sin, cos], -2)

        v = torch.stack(torch.broadcast_tensors(cosine, 0 * cosine if sine is None else sine), -1).flatten(-2)
        return Form(np.tile([1.0, 0.0], count), v, pattern, transition)

    @property
    def size(self) -> int:
        return len(self.u)

    def scaled(self, variance: Tensor) -> Form:
        return replace(self, v=self.v * variance)

    def cut_short(self) -> Form:
        return replace(self, exact=False)

    def covariance(self, lags: Tensor) -> Tensor:
        """u' A(lag) v, for a form without loadings."""
        rows, columns = self.pattern
        read = np.flatnonzero(self.u[rows])
        weights = self.v[..., columns[read]] * self.v.new_tensor(self.u[rows[read]])
        return (weights[..., None] * self.transition(lags)[..., read, :]).sum(-2)

    def loadings(self, x: Tensor) -> Tensor:
        return x.new_ones(len(x), self.size) if self.loading is None else self.loading(x)

    def __add__(self, other: Form) -> Form:
        def loading(x: Tensor) -> Tensor:
            return torch.cat([self.loadings(x), other.loadings(x)], -1)

        return Form(
            np.r_[self.u, other.u],
            _joined([self.v, other.v], -1),
            np.hstack([self.pattern, other.pattern + self.size]),
            lambda steps: _joined([self.transition(steps), other.transition(steps)], -2),
            loading if self.loading or other.loading else None,
            self.exact and other.exact,
        )

    def __mul__(self, other: Form) -> Form:
        def loading(x: Tensor) -> Tensor:
            return (self.loadings(x)[:, :, None] * other.loadings(x)[:, None]).flatten(1)

        def transition(steps: Tensor) -> Tensor:
            return (self.transition(steps)[..., :, None, :] * other.transition(steps)[..., None, :, :]).flatten(-3, -2)

        return Form(
            np.kron(self.u, other.u),
            (self.v[..., :, None] * other.v[..., None, :]).flatten(-2),
            (self.pattern[:, :, None] * other.size + other.pattern[:, None]).reshape(2, -1),
            transition,
            loading if self.loading or other.loading else None,
            self.exact and other.exact,
        )
