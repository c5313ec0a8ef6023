import math

import numpy as np
from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Setting, Values, variances
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.kernels.periodogram import periods
from kernelgap.kernels.stationary import decay, differences, weighted_sum
from kernelgap.observations import Scales


def periodic_exponent(lags: Tensor, period: Tensor, shape: Tensor) -> Tensor:
    """-2 sum over inputs of sin^2(pi lag / period) / shape^2, for lags (..., D, N, M)."""
    return weighted_sum((lags * (math.pi / period)[..., None, None]).sin().square(), -2 / shape**2)


def shapes(scales: Scales) -> Hyperparameter:
    """The lengthscale within one period. It has no unit; small values allow many harmonics."""
    return Hyperparameter.scale(np.ones(scales.dims), [1.0], (0.2, 5), (0.01, 100))


class Periodic(Kernel):
    """k = variance * exp(-2 sum over inputs of sin^2(pi (x - x') / period) / lengthscale^2).

    Args:
        period: In units of x; days for dates.
        lengthscale: Within a period, without a unit. Small values allow many harmonics.
        variance: In squared units of y.

    >>> float(Periodic(period=7.0, lengthscale=1.0, variance=1.0)(torch.tensor([0.0, 7.0]))[0, 1])
    1.0
    """

    stationary = True

    def __init__(self, period: Setting = None, lengthscale: Setting = None, variance: Setting = None) -> None:
        super().__init__(period=period, lengthscale=lengthscale, variance=variance)

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        return {"period": periods(scales), "lengthscale": shapes(scales), "variance": variances(scales.y_std)}

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        lags = differences(x1, x2)

        def gram(values: Values) -> Tensor:
            return values["variance"][..., None] * decay(
                periodic_exponent(lags, values["period"], values["lengthscale"])
            )

        return gram
