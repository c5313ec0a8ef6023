import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Setting, Values, lengthscales, variances
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.kernels.forms import Form
from kernelgap.kernels.periodic import cycle_form, harmonics_needed, on_circle, periodic_exponent, shapes
from kernelgap.kernels.periods import periods
from kernelgap.kernels.stationary import decay, differences, weighted_sum
from kernelgap.observations import Scales

# The all-pole process of order 4 that is nearest to an RBF has the poles -damping ± i angular. It is off by 0.002.
POLES = np.array([-1.2366 + 0.5918j, -1.125 + 1.8771j])
TOLERANCE, MOST_HARMONICS = 1e-5, 16


def envelope_form(lengthscale: Tensor) -> Form:
    """Nearly an RBF of variance one, as two damped waves."""
    every = np.r_[POLES, POLES.conj()]
    residues = np.array([1 / np.prod(pole - every[every != pole]) / np.prod(-pole - every) for pole in POLES])
    weights, poles = torch.tensor(residues / residues.real.sum()), torch.tensor(POLES)
    return Form.rotations(weights.real, poles.imag / lengthscale, -weights.imag, -poles.real / lengthscale)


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
            "period": periods(scales, self.settings["period"], repeats=2),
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

    def form(self, values: Values) -> Form | None:
        if len(self.inputs) > 1:
            return None
        harmonics = harmonics_needed(values["shape"], TOLERANCE, MOST_HARMONICS)
        form = cycle_form(values["period"], values["shape"], harmonics) * envelope_form(values["lengthscale"])
        return form.scaled(values["variance"]).cut_short()

    def coordinates(self, x: Tensor, values: Values) -> list[Tensor]:
        return [torch.cat([on_circle(x, values["period"], values["shape"]), x / values["lengthscale"]], -1)]
