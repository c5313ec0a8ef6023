"""Stationary kernels on evenly spaced rows: a likelihood and its gradient in O(N^2)."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels.base import Gram
from kernelgap.observations import lattice
from kernelgap.solvers.base import LOADING_SECONDS, Series, Terms
from kernelgap.solvers.dense import Dense, factorising_seconds


class _Levinson(torch.autograd.Function):
    """The terms of symmetric Toeplitz matrices, from their first rows (..., N)."""

    @staticmethod
    def forward(ctx: Any, row: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        from kernelgap.solvers.levinson import levinson  # numba loads only in runs that use it

        batch, (rows, columns) = np.broadcast_shapes(row.shape[:-1], targets.shape[:-2]), targets.shape[-2:]
        row = row.expand(*batch, -1)
        flat = targets.detach().mT.expand(*batch, -1, -1).reshape(-1, columns, rows).contiguous()
        results = levinson(row.detach().reshape(-1, rows).contiguous().numpy(), flat.numpy())
        errors, predictor, solved = (torch.from_numpy(result).unflatten(0, batch) for result in results)
        ctx.save_for_backward(errors[..., -1:], predictor, solved)
        return errors.log().sum(-1), solved @ targets

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor | None]:
        """Sums along the diagonals of K^-1 (by the Gohberg-Semencul formula) and of aa' are correlations."""
        error, predictor, solved = ctx.saved_tensors
        by_logdet, by_quad = grads
        rows = predictor.shape[-1]
        size, lag = 2 * next_fast_len(rows), torch.arange(rows)

        def correlate(a: Tensor, b: Tensor) -> Tensor:
            return torch.fft.irfft(torch.fft.rfft(a, size).conj() * torch.fft.rfft(b, size))[..., :rows]

        inverse = (rows - lag) * correlate(predictor, predictor) - 2 * correlate(lag * predictor, predictor)
        by_row = 2 * by_logdet[..., None] * inverse / error - correlate(solved, (by_quad + by_quad.mT) @ solved).sum(-2)
        by_row[..., 0] /= 2
        return by_row, ((by_quad + by_quad.mT) @ solved).mT if ctx.needs_input_grad[1] else None


class Toeplitz(Dense):
    """Predictions, which are made once, use the dense factor."""

    name = "toeplitz"

    @staticmethod
    def applies(series: Series) -> bool:
        if not (
            series.kernel.stationary and series.even_noise and series.x.shape[1] == 1 and series.device.type == "cpu"
        ):
            return False
        grid = lattice(series.x[:, 0], len(series.x))
        return grid is not None and bool((np.diff(grid[1]) == 1).all())

    @staticmethod
    def seconds(series: Series) -> float:
        return Toeplitz.fixed_seconds(series) + 3e-9 * len(series.x) ** 2

    @staticmethod
    def fixed_seconds(series: Series) -> float:
        return 6e-4 + LOADING_SECONDS / series.tasks**2

    @classmethod
    def predicting_seconds(cls, series: Series) -> float:
        return factorising_seconds(len(series.x))

    @cached_property
    def row(self) -> Gram:
        return self.kernel.at_lags(self.x - self.x[0])

    def terms(self, values: Values, noise: Tensor, targets: Tensor) -> Terms:
        first_row = self.row(values)[..., 0, :] + torch.nn.functional.pad(noise, (0, len(self.x) - 1))
        return Terms(*_Levinson.apply(first_row, targets))
