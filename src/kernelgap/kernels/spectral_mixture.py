import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kernelgap.errors import SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.kernels.periodogram import peaks
from kernelgap.kernels.stationary import decay, differences, weighted_sum
from kernelgap.observations import Scales

START_WIDTHS = (0.1, 0.3, 1.0, 0.03)  # in cycles per span


class SpectralMixture(Kernel):
    """k = sum over q of weight_q prod over d of exp(-2 (pi width_qd lag_d)^2) cos(2 pi frequency_qd lag_d).

    Due to Wilson and Adams. Frequencies and widths are in cycles per unit of x, listed component by component.

    Args:
        components: Their number.
        weight: Each one's variance.
        frequency: Each one's centre.
        width: Each one's standard deviation.

    >>> SpectralMixture(2, frequency=[0.2, 0.9])
    SpectralMixture(components=2, frequency=[0.2, 0.9])
    """

    stationary = True
    nyquist: Tensor

    def __init__(
        self, components: int = 6, weight: Setting = None, frequency: Setting = None, width: Setting = None
    ) -> None:
        if components < 1:
            raise SettingError(f"components must be at least 1, not {components}")
        self.components = components
        super().__init__(weight=weight, frequency=frequency, width=width)

    def inputs_named(self) -> int:
        lists = [setting for setting in map(self.settings.get, ("frequency", "width")) if isinstance(setting, list)]
        return max([1, *(len(setting) // self.components for setting in lists)])

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        found = [peaks(scales, dim, self.components) for dim in range(scales.dims)]
        frequency, share = np.array(found).transpose(1, 2, 0)
        if self.components > 1:  # the periodogram is detrended, so one component starts on the trend
            frequency[-1], share[-1] = 0.1 / scales.span, 1.0
        resolution = np.tile(1 / scales.span, self.components)
        nyquist = np.tile(np.maximum(0.5 / scales.spacing, 2 / scales.span), self.components)
        self.register_buffer("nyquist", torch.tensor(nyquist[: scales.dims]))
        band = np.stack([0 * nyquist, nyquist])
        weight = Hyperparameter.scale(np.full(self.components, scales.y_std**2), [1], (1e-4, 10), (1e-9, 1e6))
        width = Hyperparameter.scale(resolution, START_WIDTHS, (0.01, 10), (1e-4, 1e4))
        # The kernel is even in each frequency, so the optimiser may cross zero.
        return {
            "weight": replace(weight, starts=share.mean(1).clip(1e-4, 1)[None] * scales.y_std**2, amplitude=True),
            "frequency": Hyperparameter(
                frequency.reshape(1, -1).clip(*band),
                band,
                np.stack([-resolution, nyquist]),
                1 / scales.span.max(),
                False,
                resolution / 4,
            ),
            "width": width,
        }

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        lags = differences(x1, x2)
        squares = lags.square()

        def gram(values: Values) -> Tensor:
            total = lags.new_zeros(())
            for weight, frequency, width in zip(
                *(values[name].chunk(self.components, -1) for name in self.own), strict=True
            ):
                waves = (lags * (2 * math.pi * frequency)[..., None, None]).cos()
                envelope = decay(weighted_sum(squares, -2 * (math.pi * width) ** 2))
                total = total + weight[..., None] * envelope * math.prod(waves.unbind(-3))
            return total

        return gram

    def spectrum(self, values: Values, dim: int) -> tuple[Tensor, Tensor]:
        """The mean density in each of 1,000 bins, so that a peak narrower than a bin keeps its mass."""
        edges = torch.linspace(0, self.nyquist[dim].item(), 1001, dtype=torch.float64, device=self.nyquist.device)
        centre, width = (
            values[name].unflatten(-1, (self.components, -1))[..., dim, None] for name in ("frequency", "width")
        )
        below = torch.special.ndtr((edges - centre) / width) + torch.special.ndtr((edges + centre) / width)
        return (edges[1:] + edges[:-1]) / 2, (values["weight"][..., None] * below.diff()).sum(-2) / edges[1]
