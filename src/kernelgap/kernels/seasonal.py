from dataclasses import replace

import numpy as np
import torch

from kernelgap.errors import SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values, lengthscales, variances
from kernelgap.kernels.base import Kernel
from kernelgap.kernels.composite import Sum
from kernelgap.kernels.matern import Matern
from kernelgap.kernels.periodic import Periodic, shapes
from kernelgap.kernels.periods import periods
from kernelgap.observations import Scales

OF_A_SEASON = {
    "periodic.period": "period",
    "periodic.lengthscale": "shape",
    "periodic.variance": "season_variance",
    "matern12.lengthscale": "season_lengthscale",
}


class Seasonal(Sum):
    """A Matérn-3/2 trend, plus seasons that drift, plus a Matérn-1/2 for what they leave.

    A season is the first harmonics of a periodic kernel, times a Matérn-1/2. With several `seasons`, their four
    hyperparameters have an entry for each.

    Args:
        period: In units of x; days for dates.
        shape: The lengthscale within a period, without a unit.
        season_lengthscale: How long the season keeps its form.
        season_variance: In squared units of y.
        trend_lengthscale: In units of x.
        trend_variance: In squared units of y.
        lengthscale: Of the Matérn-1/2.
        variance: Of the Matérn-1/2.
        seasons: Several periods on one input, in place of `period`.
        harmonics: Of each season.

    >>> list(Seasonal(seasons=[1, 7]).parts)
    ['trend', 'season_1', 'season_2', 'rest']
    """

    def __init__(
        self,
        period: Setting = None,
        shape: Setting = None,
        season_lengthscale: Setting = None,
        season_variance: Setting = None,
        trend_lengthscale: Setting = None,
        trend_variance: Setting = None,
        lengthscale: Setting = None,
        variance: Setting = None,
        seasons: list[float] | None = None,
        harmonics: int = 8,
    ) -> None:
        if seasons is not None and (period is not None or not seasons or min(seasons) <= 0):
            raise SettingError("seasons must be one or more positive periods, and takes the place of period")
        self.count = len(seasons) if seasons else 1
        self.named = self.stationary = True
        names = ["season"] if self.count == 1 else [f"season_{number + 1}" for number in range(self.count)]
        # The parts lend only their formulas. Every value is this kernel's own.
        season = Periodic(period=1.0, harmonics=harmonics) * Matern(nu=0.5)
        Kernel.__init__(
            self,
            trend=Matern(nu=1.5),
            **dict.fromkeys(names, season),
            rest=Matern(nu=0.5),
            period=list(seasons) if seasons else period,
            shape=shape,
            season_lengthscale=season_lengthscale,
            season_variance=season_variance,
            trend_lengthscale=trend_lengthscale,
            trend_variance=trend_variance,
            lengthscale=lengthscale,
            variance=variance,
        )

    __repr__ = Kernel.__repr__

    def inputs_named(self) -> int:
        return super().inputs_named() if self.count == 1 else 1

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        if self.count > 1 and scales.dims > 1:
            raise SettingError(f"seasons needs data with one input, and this has {scales.dims}")
        season = {
            "period": periods(scales, self.settings["period"] if self.count == 1 else 1.0, repeats=2),
            "shape": shapes(scales),
            "season_lengthscale": lengthscales(scales, [1.0]),
            "season_variance": variances(scales.y_std / 3),
        }
        return {name: _repeated(one, self.count) for name, one in season.items()} | {
            "trend_lengthscale": lengthscales(scales, [1.0]),
            "trend_variance": variances(scales.y_std),
            "lengthscale": lengthscales(scales, [0.03]),
            "variance": variances(scales.y_std / 10),
        }

    @property
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        return self.own

    def values_of(self, part: str, values: Values) -> Values:
        if part in ("trend", "rest"):
            prefix = "trend_" if part == "trend" else ""
            return {name: values[prefix + name] for name in ("lengthscale", "variance")}
        number = list(self.parts).index(part) - 1
        own = {name: values[key].chunk(self.count, -1)[number] for name, key in OF_A_SEASON.items()}
        return own | {"matern12.variance": torch.ones_like(own["periodic.variance"])}


def _repeated(one: Hyperparameter, count: int) -> Hyperparameter:
    starts, typical, bounds = (np.tile(ranges, count) for ranges in (one.starts, one.typical, one.bounds))
    return replace(one, starts=starts, typical=typical, bounds=bounds)
