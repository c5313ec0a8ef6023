"""Normal or Student-t: what turns a solver's terms into a density."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from kernelgap.errors import SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values


def log_density(logdet: Tensor, quad: Tensor, rows: Tensor | int, df: Tensor | None) -> Tensor:
    """Of a multivariate normal, or a Student-t with `df`, from the terms of its covariance (not its scale matrix)."""
    if df is None:
        return -0.5 * (logdet + quad + rows * math.log(2 * math.pi))
    normaliser = torch.lgamma((df + rows) / 2) - torch.lgamma(df / 2) - rows / 2 * (math.pi * (df - 2)).log()
    return normaliser - logdet / 2 - (df + rows) / 2 * (quad / (df - 2)).log1p()


@dataclass(frozen=True)
class Tails:
    """With a finite `df`, the Student-t process of Shah, Wilson and Ghahramani, whose covariance is K plus the noise.

    With `plug_in` it is the mismatch paper's control: a trained GP's posterior put into a t distribution.
    """

    df: Setting = math.inf
    plug_in: bool = False

    def declare(self) -> dict[str, Hyperparameter]:
        if self.df == math.inf and not self.plug_in:
            return {}
        df = Hyperparameter.scale(1.0, [5.0], (3, 30), (2.1, 1000)).given("df", self.df)
        if (df.starts if df.held else df.bounds).min() <= 2:
            raise SettingError("df must be above 2, or the process has no covariance")
        if self.plug_in and not df.held:
            raise SettingError("df must be a number with model.plug_in=true, since a GP's training says nothing of it")
        return {"df": df}

    def prior_df(self, values: Values) -> Tensor | None:
        """Degrees of freedom (B, 1) of the marginal likelihood; None for a normal."""
        return None if self.plug_in or "df" not in values else values["df"][..., 0]

    def after(self, values: Values, quad: Tensor, rows: Tensor) -> tuple[Tensor | None, Tensor]:
        """Degrees of freedom after the training rows, and the factor on the GP's covariance, each (B, T)."""
        if "df" not in values:
            return None, torch.ones_like(quad)
        df = values["df"][..., 0]
        if self.plug_in:
            return df.expand_as(quad), torch.ones_like(quad)
        return (df + rows).expand_as(quad), (df + quad - 2) / (df + rows - 2)
