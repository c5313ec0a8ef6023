"""Matérn-1/2, 3/2 and 5/2 in one dimension, exactly, in O(N)."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels import Kernel
from kernelgap.observations import Array
from kernelgap.solvers.base import Conditional, Solver, Terms

STATIONARY_COVARIANCES = {1: [[1]], 2: [[1, 0], [0, 1]], 3: [[1, 0, -1 / 3], [0, 1 / 3, 0], [-1 / 3, 0, 1]]}
COMPLEX_STEP = 1e-30


@cache
def _kalman() -> Any:
    from kernelgap.solvers import kalman  # numba loads only in runs that use it

    return kalman


@cache
def _system(size: int) -> tuple[Any, ...]:
    nilpotent = np.eye(size) + np.eye(size, k=1)
    nilpotent[-1] -= [math.comb(size, k) for k in range(size)]
    matrices = np.array([STATIONARY_COVARIANCES[size], nilpotent, nilpotent @ nilpotent / 2], dtype=float)
    return tuple(tuple(map(tuple, matrix)) for matrix in matrices.tolist())


class StateSpace(Solver):
    pilot_rows = 20_000

    @classmethod
    def compile(cls, kernel: Kernel) -> None:
        ones = torch.ones(1, 2, 2, dtype=torch.float64)
        for kind in (float, complex):
            cls(kernel, ones[0], ones[0, 0], ones).flat_terms(np.ones(3, kind))

    @property
    def footprint(self) -> int:
        return len(self.x)

    @cached_property
    def gaps(self) -> Array:
        return np.diff(self.x[:, 0].numpy(), prepend=self.x[0, 0].item())

    @property
    def size(self) -> int:
        return self.kernel.state_size or 0

    def _settings(self, values: Values) -> Tensor:
        """(..., 3): the time scale, the variance and the shared noise variance."""
        parts = values["lengthscale"] / math.sqrt(2 * self.size - 1), values["variance"], values["noise_std"].square()
        return torch.cat(torch.broadcast_tensors(*parts), -1)

    def flat_terms(self, setting: Array) -> Array:
        """The log determinant, then the quadratic forms. Analytic, so that a complex step differentiates it."""
        rows, no_trace = (self.gaps, self.row_noise.numpy(), self.targets[0].numpy()), np.empty((0, 0), setting.dtype)
        return _kalman().filter_(_system(self.size), setting, *rows, False, no_trace)

    def _trace(self, setting: Array, gaps: Array, row_noise: Array, y: Array, generate: bool = False) -> Array:
        trace = np.empty((len(y), y.shape[1] + 1 + self.size))
        _kalman().filter_(_system(self.size), setting, gaps, row_noise, y, generate, trace)
        return trace

    def terms(self, values: Values) -> Terms:
        flat = _ComplexStep.apply(self, self._settings(values))
        return Terms(flat[..., 0], flat[..., 1:].unflatten(-1, (self.targets.shape[-1], -1)))

    def conditional(self, values: Values) -> Conditional:
        settings = self._settings(values).numpy()

        def moments(x: Tensor) -> tuple[Tensor, Tensor]:
            inputs = torch.cat([self.x, x])[:, 0].numpy()
            order = np.argsort(inputs, kind="stable")
            new = np.argsort(order)[len(self.x) :]
            gaps = np.diff(inputs[order], prepend=inputs.min())
            row_noise = np.pad(self.row_noise.numpy(), (0, len(x)), constant_values=np.inf)[order]
            y = np.pad(self.targets[0].numpy(), ((0, len(x)), (0, 0)))[order]
            mean, variance = (
                np.empty((*settings.shape[:-1], len(x), y.shape[1])),
                np.empty((*settings.shape[:-1], len(x))),
            )
            for at in np.ndindex(settings.shape[:-1]):
                trace = self._trace(setting := settings[at], gaps, row_noise, y)
                means, variances = _kalman().smooth(_system(self.size), gaps / setting[0], y, trace)
                mean[at], variance[at] = means[new], setting[1] * variances[new]
            return torch.from_numpy(mean), torch.from_numpy(variance)

        return moments

    def draw(self, values: Values, count: int, rng: np.random.Generator) -> Tensor:
        setting, normals = self._settings(values).view(3).numpy(), rng.standard_normal((len(self.x), count))
        trace = self._trace(setting, self.gaps, self.row_noise.numpy(), normals, generate=True)
        return torch.tensor(trace[:, :count] * math.sqrt(setting[1]))


def _each(function: Callable[[Array], Array], settings: Array) -> Array:
    return np.array([function(each) for each in settings.reshape(-1, 3)]).reshape(*settings.shape[:-1], -1)


class _ComplexStep(torch.autograd.Function):
    """f'(x) = Im f(x + ih) / h to rounding, so the filter is its own derivative and nothing is stored."""

    @staticmethod
    def forward(ctx: Any, solver: StateSpace, settings: Tensor) -> Tensor:
        ctx.solver, ctx.settings = solver, settings.detach().numpy()
        return torch.tensor(_each(solver.flat_terms, ctx.settings))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[None, Tensor]:
        step = COMPLEX_STEP * np.where(ctx.settings > 0, ctx.settings, ctx.settings[..., 1:2])
        stepped = ctx.settings[..., None, :] + 1j * step[..., None] * np.eye(3)
        jacobian = _each(ctx.solver.flat_terms, stepped).imag / step[..., None]
        return None, (torch.tensor(jacobian) @ grads[0][..., None])[..., 0]
