"""Matérn-1/2, 3/2 and 5/2 in one dimension, exactly, in O(N)."""

import math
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

    def _settings(self, values: Values) -> Tensor:
        """(..., 3): lengthscale, variance and noise variance."""
        return torch.cat(
            torch.broadcast_tensors(values["lengthscale"], values["variance"], values["noise_std"].square()), -1
        )

    def _filter(
        self, setting: Array, gaps: Array, row_noise: Array, y: Array, generate: bool = False, smooth: bool = False
    ) -> tuple[Array, Array]:
        from kernelgap.solvers import kalman  # numba loads only in runs that use it

        lengthscale, variance, noise = setting
        size = self.kernel.state_size or 0
        system, gains = _system(size), np.empty((len(y) * smooth, size), setting.dtype)
        steps = gaps * (math.sqrt(2 * size - 1) / lengthscale)
        decays = np.exp(-steps)
        out, variances = kalman.filter_(system, steps, decays, (row_noise + noise) / variance, y, generate, gains)
        if smooth:
            out, variances = kalman.smooth(system, steps, decays, y, out, variances, gains)
        variances *= variance
        return out, variances

    def flat_terms(self, setting: Array) -> Array:
        """The log determinant, then the quadratic forms. Analytic, so that a complex step differentiates it."""
        innovations, variances = self._filter(setting, self.gaps, self.row_noise.numpy(), self.targets[0].numpy())
        with np.errstate(all="ignore"):
            logdet = np.log(variances.real).sum()
            if np.iscomplexobj(setting):
                logdet = logdet + 1j * (variances.imag / variances.real).sum()
            return np.append(logdet, (innovations.T / variances) @ innovations)

    def terms(self, values: Values) -> Terms:
        flat = _ComplexStep.apply(self, self._settings(values))
        return Terms(flat[..., 0], flat[..., 1:].unflatten(-1, (self.targets.shape[-1], -1)))

    def conditional(self, values: Values) -> Conditional:
        settings = self._settings(values)

        def moments(x: Tensor) -> tuple[Tensor, Tensor]:
            inputs = torch.cat([self.x, x])[:, 0].numpy()
            order = np.argsort(inputs, kind="stable")
            new = np.argsort(order)[len(self.x) :]
            gaps = np.diff(inputs[order], prepend=inputs.min())
            row_noise = np.pad(self.row_noise.numpy(), (0, len(x)), constant_values=np.inf)[order]
            y = np.pad(self.targets[0].numpy(), ((0, len(x)), (0, 0)))[order]
            results = [
                [each[new] for each in self._filter(setting, gaps, row_noise, y, smooth=True)]
                for setting in settings.view(-1, 3).numpy()
            ]
            mean, variance = (
                torch.tensor(np.stack(each)).unflatten(0, settings.shape[:-1]) for each in zip(*results, strict=True)
            )
            return mean, variance

        return moments

    def draw(self, values: Values, count: int, rng: np.random.Generator) -> Tensor:
        setting, normals = self._settings(values).view(3).numpy(), rng.standard_normal((len(self.x), count))
        return torch.tensor(
            self._filter(setting, self.gaps, self.row_noise.numpy(), normals, generate=True)[0] * math.sqrt(setting[1])
        )


class _ComplexStep(torch.autograd.Function):
    """f'(x) = Im f(x + ih) / h to rounding, so the filter is its own derivative and nothing is stored."""

    @staticmethod
    def forward(ctx: Any, solver: StateSpace, settings: Tensor) -> Tensor:
        ctx.solver, ctx.settings = solver, settings.detach().numpy()
        return torch.tensor(np.apply_along_axis(solver.flat_terms, -1, ctx.settings))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[None, Tensor]:
        step = COMPLEX_STEP * np.where(ctx.settings > 0, ctx.settings, ctx.settings[..., 1:2])
        stepped = ctx.settings[..., None, :] + 1j * step[..., None] * np.eye(3)
        jacobian = np.apply_along_axis(ctx.solver.flat_terms, -1, stepped).imag / step[..., None]
        return None, (torch.tensor(jacobian) @ grads[0][..., None])[..., 0]
