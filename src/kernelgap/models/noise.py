"""The noise: a level that all rows share, times each row's own factor if it varies, beside each row's known error."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Setting, Values
from kernelgap.observations import Array, Observations, Scales


@dataclass(frozen=True)
class Noise:
    std: Setting = None
    from_repeats: bool = False  # the level is then the scatter among rows with the same input
    varying: bool = False  # the rows' last covariate is then the logarithm of their variance's factor

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        level = Hyperparameter.scale(scales.y_std, (0.1, 0.3, 0.03), (0.01, 1.2), (1e-5, 10), spread=1.5)
        if self.from_repeats:
            train = scales.train
            repeats = pd.Series(train.y).groupby([train.task, *train.x.T])
            scatter = (train.y - repeats.transform("mean")).pow(2).sum() / max(len(train) - repeats.ngroups, 1)
            return {"noise_std": level.held_at(max(math.sqrt(scatter), 1e-4 * scales.y_std))}
        if self.std == 0:
            return {"noise_std": replace(level.held_at(0.0), by_user=True)}
        return {"noise_std": level.given("noise_std", self.std)}

    def factors(self, rows: Observations) -> Array:
        return np.exp(rows.z[:, -1]) if self.varying else np.ones(len(rows))

    def variance(self, values: Values, known: Tensor, factors: Tensor) -> Tensor:
        """(..., N) or (..., 1), for the rows' known variances and factors."""
        return values["noise_std"].square() * factors + known if self.varying else values["noise_std"].square() + known
