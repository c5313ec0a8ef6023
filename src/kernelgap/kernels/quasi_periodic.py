from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Setting, Values, lengthscales, variances
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.kernels.periodic import periodic_exponent, shapes
from kernelgap.kernels.periodogram import periods
from kernelgap.kernels.stationary import decay, differences, weighted_sum
from kernelgap.observations import Scales


def drifting_season(lags: Tensor, period: Tensor, shape: Tensor, lengthscale: Tensor) -> Tensor:
    return decay(periodic_exponent(lags, period, shape) + weighted_sum(lags.square(), -0.5 / lengthscale**2))


class QuasiPeriodic(Kernel):
    """A periodic kernel, whose own lengthscale is `shape`, times an RBF: a cycle that drifts over `lengthscale`.

    Args:
        period: In units of x; days for dates.
        shape: The lengthscale within a period, without a unit.
        lengthscale: How long the cycle keeps its form, in units of x.
        variance: In squared units of y.

    >>> QuasiPeriodic(period=11)
    QuasiPeriodic(period=11)
    """

    stationary = True

    def __init__(
        self, period: Setting = None, shape: Setting = None, lengthscale: Setting = None, variance: Setting = None
    ) -> None:
        super().__init__(period=period, shape=shape, lengthscale=lengthscale, variance=variance)

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        return {
            "period": periods(scales, cycles=2),
            "shape": shapes(scales),
            "lengthscale": lengthscales(scales, [0.5]),
            "variance": variances(scales.y_std),
        }

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        lags = differences(x1, x2)

        def gram(values: Values) -> Tensor:
            return values["variance"][..., None] * drifting_season(
                lags, values["period"], values["shape"], values["lengthscale"]
            )

        return gram
