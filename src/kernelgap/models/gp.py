import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kernelgap.errors import KernelgapError, SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values
from kernelgap.kernels import Kernel
from kernelgap.observations import Scales
from kernelgap.solvers import SolverName


def log_density(logdet: Tensor, quad: Tensor, rows: Tensor | int, df: Tensor | None) -> Tensor:
    """Of a multivariate normal, or a Student-t with `df`, from the terms of its covariance (not its scale matrix)."""
    if df is None:
        return -0.5 * (logdet + quad + rows * math.log(2 * math.pi))
    normaliser = torch.lgamma((df + rows) / 2) - torch.lgamma(df / 2) - rows / 2 * (math.pi * (df - 2)).log()
    return normaliser - logdet / 2 - (df + rows) / 2 * (quad / (df - 2)).log1p()


@dataclass(frozen=True)
class GP:
    """A Gaussian process with a constant or linear mean, observed with Gaussian noise."""

    mean: Setting | Literal["linear"] = None
    noise_std: Setting = None
    solver: SolverName = "auto"

    def __post_init__(self) -> None:
        self.declare(Scales.unit(1), 0.0)

    def transform(self, kernel: Kernel, seed: int) -> Kernel:
        """The covariance function that this model makes of a kernel."""
        return kernel

    def declare(self, scales: Scales, y_mean: float) -> dict[str, Hyperparameter]:
        """A mean without bounds or a prior is left out: it is solved for, or integrated out, exactly."""
        noise = Hyperparameter.scale(scales.y_std, (0.1, 0.3, 0.03), (0.01, 1.2), (1e-5, 10), spread=1.5)
        if self.noise_std == 0:
            declared = {"noise_std": replace(noise, starts=np.zeros((1, 1)), held=True, by_user=True)}
        else:
            declared = {"noise_std": noise.given("noise_std", self.noise_std)}
        if self.mean is not None and not isinstance(self.mean, str):
            mean = replace(Hyperparameter.normal(y_mean, y_mean, 100 * scales.y_std), step=scales.y_std)
            declared["mean"] = mean.given("mean", self.mean)
        return declared

    def prior_df(self, values: Values) -> Tensor | None:
        """Degrees of freedom (B, 1) of the marginal likelihood; None for a Gaussian."""
        return None

    def predictive_tails(self, values: Values, quad: Tensor, rows: Tensor) -> tuple[Tensor | None, Tensor]:
        """Degrees of freedom after the training rows, and the factor on the GP's covariance, each (B, T)."""
        return None, torch.ones_like(quad)


@dataclass(frozen=True)
class Interpolator(GP):
    """A GP that passes through its data: the only noise is the scatter among rows with the same input."""

    def declare(self, scales: Scales, y_mean: float) -> dict[str, Hyperparameter]:
        if self.noise_std is not None:
            raise SettingError("noise_std must be null for model=interpolator; use model=gp to give it")
        train = scales.train
        repeats = pd.Series(train.y).groupby([train.task, *train.x.T])
        scatter = (train.y - repeats.transform("mean")).pow(2).sum() / max(len(train) - repeats.ngroups, 1)
        declared = super().declare(scales, y_mean)
        noise = max(math.sqrt(scatter), 1e-4 * scales.y_std)
        return declared | {"noise_std": replace(declared["noise_std"], starts=np.array([[noise]]), held=True)}


def refuse_latent(kernel: Kernel, model: str) -> None:
    if any(each.role == "latent" for each in kernel.hyperparameters.values()):
        raise KernelgapError(
            f"model={model} reshapes a kernel, and this one already learns its whole spectrum. Use model=gp"
        )
