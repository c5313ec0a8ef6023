"""Damped oscillators driven by noise, as celerite2 defines them (Foreman-Mackey et al. 2017)."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kernelgap.errors import KernelgapError, SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values, lengthscales
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.kernels.forms import Form
from kernelgap.kernels.periods import periods
from kernelgap.kernels.stationary import decay
from kernelgap.observations import Scales

PATTERN = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
CRITICAL = 1e-12  # keeps the frequency off zero, where the formula has a removable pole


def oscillator_form(variance: Tensor, undamped: Tensor, quality: Tensor) -> Form:
    """k = variance exp(-c t) (cos(d t) + c / d sin(d t)), with c = w / (2 Q) and d^2 = w^2 - c^2.

    Below Q = 1/2, d is imaginary, and the waves become cosh and sinh. `undamped` is the angular frequency w.
    """
    damping = 0.5 / quality  # c / w
    square = 1 - damping.square()  # (d / w)^2
    frequency, swings = square.abs().clamp_min(CRITICAL).sqrt(), square > 0

    def swinging(steps: Tensor) -> tuple[Tensor, Tensor]:
        fade, angle = decay(-(undamped * damping) * steps), (undamped * frequency) * steps
        return fade * angle.cos(), fade * angle.sin()

    def creeping(steps: Tensor) -> tuple[Tensor, Tensor]:
        slow = decay(-(undamped / (damping + frequency)) * steps)
        sinh = slow * (-2 * (undamped * frequency) * steps).expm1() / -2
        return slow - sinh, sinh

    def transition(steps: Tensor) -> Tensor:
        cos, sin = swinging(steps) if swings.any() else creeping(steps)
        if swings.any() and not swings.all():
            cosh, sinh = creeping(steps)
            cos, sin = torch.where(swings, cos, cosh), torch.where(swings, sin, sinh)
        return torch.stack([cos, sin / frequency, sin * (-square / frequency), cos], -2)

    v = torch.cat(torch.broadcast_tensors(variance, variance * damping), -1)
    return Form(np.array([1.0, 0.0]), v, PATTERN, transition)


def _qualities(starts: list[float]) -> Hyperparameter:
    return Hyperparameter.scale(1.0, starts, (0.3, 1000), (1e-3, 1e9))


class _Oscillating(Kernel):
    """Its Gram matrix comes from its form."""

    stationary = True

    def form(self, values: Values) -> Form:
        raise NotImplementedError

    def inputs_named(self) -> int:
        return 1

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        if scales.dims > 1:
            raise KernelgapError(
                f"{self.name} runs along one input, and this data has {scales.dims}. "
                f"Name it in a formula, as in {self.name}({scales.inputs[0].name}), or give a network one output"
            )
        sigma = Hyperparameter.scale(scales.y_std, [1], (0.1, 100), (1e-4, 1e4))
        return {"sigma": replace(sigma, amplitude=True, power=2)}

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        lags = (x1 - x2.mT).abs_()

        def gram(values: Values) -> Tensor:
            form = self.form({name: values[name][..., None, :] for name in self.own})
            return form.covariance(lags)

        return gram


class SHO(_Oscillating):
    """A damped harmonic oscillator driven by white noise: celerite2's `SHOTerm`.

    Args:
        sigma: The standard deviation, in units of y.
        rho: The period that it would have without damping, in units of x.
        Q: Its quality: about pi times the cycles for which it keeps its phase. Below 1/2 it does not swing.
        tau: The damping time, rho Q / pi. A number or bounds for it stand in for Q.

    >>> float(SHO(sigma=2.0, rho=5.0, Q=1e9)(torch.tensor([0.0, 2.5]))[0, 1].round(decimals=6))
    -4.0
    """

    def __init__(self, sigma: Setting = None, rho: Setting = None, Q: Setting = None, tau: Setting = None) -> None:
        if Q is not None and tau is not None:
            raise SettingError("Q and tau say the same. Give one of them")
        super().__init__(sigma=sigma, rho=rho, Q=Q, tau=tau)

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        declared = super().declare(scales)
        rho = periods(scales, self.settings["rho"], "rho", harmonics=1)
        if self.settings["tau"] is not None:
            return declared | {"rho": rho, "tau": lengthscales(scales)}
        rho, quality = _brief_and_lasting(rho, scales)
        return declared | {"rho": rho, "Q": quality}

    def form(self, values: Values) -> Form:
        quality = values["Q"] if "Q" in self.own else math.pi * values["tau"] / values["rho"]
        return oscillator_form(values["sigma"].square(), 2 * math.pi / values["rho"], quality)


def _brief_and_lasting(period: Hyperparameter, scales: Scales) -> tuple[Hyperparameter, Hyperparameter]:
    """Each period starts with a quality that lasts across several rows, and the best with a low one too."""
    starts = np.vstack([period.starts, period.starts[:1]])
    lasting = np.maximum(10, 10 * math.pi * scales.spacing / starts[:-1, 0])
    return replace(period, starts=starts), _qualities([*lasting, 1.0])


class Rotation(_Oscillating):
    """Two oscillators, at a period and at half of it, as for a spotted star: celerite2's `RotationTerm`.

    Args:
        sigma: The standard deviation of both together, in units of y.
        period: In units of x; days for dates.
        Q0: The quality of the second, less 1/2.
        dQ: What the first has more.
        f: The second's variance over the first's.

    >>> Rotation(period=3.3)
    Rotation(period=3.3)
    """

    def __init__(
        self, sigma: Setting = None, period: Setting = None, Q0: Setting = None, dQ: Setting = None, f: Setting = None
    ) -> None:
        super().__init__(sigma=sigma, period=period, Q0=Q0, dQ=dQ, f=f)

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        declared = super().declare(scales)
        period, quality = _brief_and_lasting(periods(scales, self.settings["period"], harmonics=2), scales)
        fraction = Hyperparameter.scale(1.0, [0.3], (0.03, 1), (1e-4, 1))
        return declared | {"period": period, "Q0": quality, "dQ": quality, "f": fraction}

    def form(self, values: Values) -> Form:
        def harmonic(number: int, variance: Tensor, excess: Tensor) -> Form:
            quality = 0.5 + excess
            undamped = 2 * math.pi * number / values["period"] * quality / (excess * (1 + excess)).sqrt()
            return oscillator_form(variance, undamped, quality)

        first = values["sigma"].square() / (1 + values["f"])
        return harmonic(1, first, values["Q0"] + values["dQ"]) + harmonic(2, values["f"] * first, values["Q0"])
