"""The Matérn correlation at any smoothness, differentiable in both distance and nu.

A Bessel function costs hundreds of nanoseconds and has no derivative in its order. But log k is analytic
in (log nu, log r), so one table stands in for it to about 1e-12: a Chebyshev series in log nu
for the coefficients of a polynomial on each short interval of log r.
"""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from scipy.special import gammaln, kve
from torch import Tensor

from kernelgap.kernels.stationary import TINY
from kernelgap.observations import Array

NU_RANGE = (0.05, 100.0)
NU_TERMS = 72
LOG_R_RANGE = (-18.0, 8.0)  # above it k is zero; below it 1 - k is proportional to r^(2 nu)
PIECES = 208
DEGREE = 6

_LOG_NU_MIDDLE = math.log(NU_RANGE[0] * NU_RANGE[1]) / 2
_LOG_NU_RADIUS = math.log(NU_RANGE[1] / NU_RANGE[0]) / 2
_PIECES_PER_UNIT = PIECES / (LOG_R_RANGE[1] - LOG_R_RANGE[0])


def _log_correlation(nu: Array, r: Array) -> Array:
    z = np.sqrt(2 * nu) * r
    exact = math.log(2) + nu * np.log(z / 2) - gammaln(nu) + np.log(kve(nu, z)) - z
    # Near zero a smooth kernel's Bessel function overflows, and two terms of its series are exact.
    series = -(z**2) / (4 * (nu - 1)) + z**4 / (32 * (nu - 1) ** 2 * (nu - 2))
    return np.where((nu > 4) & (r < 0.02), series, exact)


@cache
def _table(device: torch.device) -> Tensor:
    """(NU_TERMS, (DEGREE + 1) * PIECES)."""
    chebyshev = np.polynomial.chebyshev
    across, within = chebyshev.chebpts1(NU_TERMS), (chebyshev.chebpts1(DEGREE + 1) + 1) / 2
    nu = np.exp(_LOG_NU_MIDDLE + _LOG_NU_RADIUS * across)[:, None, None]
    r = np.exp(LOG_R_RANGE[0] + (within[:, None] + np.arange(PIECES)) / _PIECES_PER_UNIT)
    powers = np.linalg.solve(np.vander(within, increasing=True), _log_correlation(nu, r))
    terms = np.linalg.solve(chebyshev.chebvander(across, NU_TERMS - 1), powers.reshape(NU_TERMS, -1))
    return torch.tensor(terms, device=device)


class _Piecewise(torch.autograd.Function):
    """Polynomials (B, DEGREE + 1, PIECES) at positions (B, K). Autograd would keep every step of Horner's rule."""

    @staticmethod
    def forward(ctx: Any, coefficients: Tensor, position: Tensor) -> Tensor:
        piece, within = position.long(), position.frac()
        value, slope = coefficients[:, -1].gather(1, piece), None
        for power in reversed(range(DEGREE)):
            if ctx.needs_input_grad[1]:
                slope = value if slope is None else value.addcmul(slope, within)
            value = coefficients[:, power].gather(1, piece).addcmul_(value, within)
        ctx.save_for_backward(piece, within, slope)
        return value

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor | None]:
        piece, within, slope = ctx.saved_tensors
        by_coefficient, term = within.new_zeros(DEGREE + 1, len(piece), PIECES), grads[0].clone()
        for row in by_coefficient:
            row.scatter_add_(1, piece, term)
            term *= within
        return by_coefficient.transpose(0, 1), None if slope is None else grads[0] * slope


def correlation(r: Tensor, nu: Tensor) -> Tensor:
    """For scaled distances (..., N, M) and smoothness (..., 1)."""
    table = _table(r.device)
    angle = ((nu.log() - _LOG_NU_MIDDLE) / _LOG_NU_RADIUS).clamp(-1 + 1e-15, 1 - 1e-15).acos()
    coefficients = (angle * torch.arange(NU_TERMS, device=r.device)).cos() @ table
    batch = np.broadcast_shapes(r.shape[:-2], nu.shape[:-1])
    above = r.clamp_min(TINY).log().expand(*batch, -1, -1) - LOG_R_RANGE[0]
    log_k = _Piecewise.apply(
        coefficients.expand(*batch, -1).reshape(-1, DEGREE + 1, PIECES),
        (above * _PIECES_PER_UNIT).nan_to_num().clamp(0, PIECES - 1e-9).reshape(math.prod(batch), -1),
    )
    shrink = (above * (2 * nu[..., None])).clamp(-230, 0).exp()
    return torch.lerp(r.new_ones(()), log_k.view(above.shape).clamp(-230, 0).exp(), shrink)
