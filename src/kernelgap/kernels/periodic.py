import math

import numpy as np
import torch
from torch import Tensor

from kernelgap.errors import SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values, variances
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.kernels.forms import Form
from kernelgap.kernels.periods import periods
from kernelgap.kernels.stationary import decay, differences, weighted_sum
from kernelgap.observations import Scales

PHASES = 256  # at which one period is sampled for its cosine series
MOST_HARMONICS = 32
TOLERANCE = 1e-8  # the share of the variance that a series which is cut short may leave out


def periodic_exponent(lags: Tensor, period: Tensor, shape: Tensor) -> Tensor:
    """-2 sum over inputs of sin^2(pi lag / period) / shape^2, for lags (..., D, N, M)."""
    return weighted_sum((lags * (math.pi / period)[..., None, None]).sin().square(), -2 / shape**2)


def shapes(scales: Scales) -> Hyperparameter:
    """The lengthscale within one period. It has no unit; small values allow many harmonics."""
    return Hyperparameter.scale(np.ones(scales.dims), [1.0], (0.2, 5), (0.01, 100))


def cosine_series(shape: Tensor, harmonics: int) -> Tensor:
    """The shares (..., D, 1 + harmonics) of the constant and of each harmonic in a cycle's variance."""
    phases = torch.arange(PHASES, dtype=shape.dtype, device=shape.device).view(1, 1, -1) / PHASES
    cycle = decay(periodic_exponent(phases, phases.new_ones(1), shape[..., None]))[..., 0, :]
    one_sided = torch.fft.rfft(cycle).real[..., : 1 + harmonics].clamp_min(0)
    return torch.cat([one_sided[..., :1], 2 * one_sided[..., 1:]], -1) / PHASES


def harmonics_needed(shape: Tensor, tolerance: float, most: int) -> int:
    left_out = 1 - cosine_series(shape.detach(), most).cumsum(-1)
    return int((left_out > tolerance).sum(-1).max().clamp(1, most))


def cycle_form(period: Tensor, shape: Tensor, harmonics: int) -> Form:
    """Solin and Särkkä's: a constant and a rotation for each harmonic, of variance one in all."""
    shares = cosine_series(shape, harmonics)[..., 0, :]
    shares = shares / shares.sum(-1, keepdim=True)
    angular = 2 * math.pi / period * torch.arange(1, harmonics + 1)
    return Form.timeless(shares[..., :1]) + Form.rotations(shares[..., 1:], angular)


def on_circle(x: Tensor, period: Tensor, shape: Tensor) -> Tensor:
    angle = 2 * math.pi * x / period
    return torch.cat([angle.cos() / shape, angle.sin() / shape], -1)


class Periodic(Kernel):
    """k = variance * exp(-2 sum over inputs of sin^2(pi (x - x') / period) / lengthscale^2).

    Args:
        period: In units of x; days for dates.
        lengthscale: Within a period, without a unit. Small values allow many harmonics.
        variance: In squared units of y.
        harmonics: A number keeps only so many of its cosine series, and makes its state-space form exact.

    >>> float(Periodic(period=7.0, lengthscale=1.0, variance=1.0)(torch.tensor([0.0, 7.0]))[0, 1])
    1.0
    """

    stationary = True

    def __init__(
        self,
        period: Setting = None,
        lengthscale: Setting = None,
        variance: Setting = None,
        harmonics: int | None = None,
    ) -> None:
        if harmonics is not None and not 1 <= harmonics <= PHASES // 4:
            raise SettingError(f"harmonics must be between 1 and {PHASES // 4}, not {harmonics}")
        self.harmonics = harmonics
        super().__init__(period=period, lengthscale=lengthscale, variance=variance)

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        return {
            "period": periods(scales, self.settings["period"]),
            "lengthscale": shapes(scales),
            "variance": variances(scales.y_std),
        }

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        lags = differences(x1, x2)

        def gram(values: Values) -> Tensor:
            period, shape = values["period"], values["lengthscale"]
            if self.harmonics is None:
                return values["variance"][..., None] * decay(periodic_exponent(lags, period, shape))
            shares, angles = cosine_series(shape, self.harmonics), lags * (2 * math.pi / period)[..., None, None]
            terms = (shares / shares.sum(-1, keepdim=True))[..., None, None].unbind(-3)
            series = terms[0] + sum(terms[k] * (k * angles).cos() for k in range(1, len(terms)))
            return values["variance"][..., None] * math.prod(series.unbind(-3))

        return gram

    def form(self, values: Values) -> Form | None:
        if len(self.inputs) > 1:
            return None
        harmonics = self.harmonics or harmonics_needed(values["lengthscale"], TOLERANCE, MOST_HARMONICS)
        form = cycle_form(values["period"], values["lengthscale"], harmonics).scaled(values["variance"])
        return form if self.harmonics else form.cut_short()

    def coordinates(self, x: Tensor, values: Values) -> list[Tensor]:
        return [on_circle(x, values["period"], values["lengthscale"])]
