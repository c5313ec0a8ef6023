from dataclasses import dataclass

import torch
from torch import Tensor

from kernelgap.errors import SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values
from kernelgap.models.gp import GP
from kernelgap.observations import Scales


@dataclass(frozen=True)
class StudentT(GP):
    """The Student-t process of Shah, Wilson and Ghahramani, whose covariance is K plus the noise.

    With `plug_in` it is the mismatch paper's control: a trained GP's posterior put into a t distribution.
    """

    df: Setting = 5.0
    plug_in: bool = False

    def declare(self, scales: Scales, y_mean: float) -> dict[str, Hyperparameter]:
        df = Hyperparameter.scale(1.0, [5.0], (3, 30), (2.1, 1000)).given("df", self.df)
        if (df.starts if df.held else df.bounds).min() <= 2:
            raise SettingError("df must be above 2, or the process has no covariance")
        if self.plug_in and not df.held:
            raise SettingError("df must be a number with model.plug_in=true, since a GP's training says nothing of it")
        return super().declare(scales, y_mean) | {"df": df}

    def prior_df(self, values: Values) -> Tensor | None:
        return None if self.plug_in else values["df"][..., 0]

    def predictive_tails(self, values: Values, quad: Tensor, rows: Tensor) -> tuple[Tensor | None, Tensor]:
        df = values["df"][..., 0]
        if self.plug_in:
            return df.expand_as(quad), torch.ones_like(quad)
        return (df + rows).expand_as(quad), (df + quad - 2) / (df + rows - 2)
