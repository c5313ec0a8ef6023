"""The trivial predictors as kernels, so that they get intervals and every metric."""

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, variances
from kernelgap.kernels.base import FeatureKernel, Gram
from kernelgap.kernels.matern import Matern
from kernelgap.observations import Scales

SPANS = 1e4


class Flat(FeatureKernel):
    """k = 0. The prediction is the model's mean, and the noise takes all the variance.

    >>> float(Flat()(torch.tensor([0.0, 1.0])).sum())
    0.0
    """

    stationary = True
    feature_count = 1

    def __init__(self) -> None:
        super().__init__()

    def features(self, x: Tensor) -> Tensor:
        return torch.ones_like(x[..., :1])

    def between_features(self, phi1: Tensor, phi2: Tensor) -> Gram:
        return lambda values: 0 * phi1 @ phi2.mT

    def check_inputs(self, x: Tensor) -> None:
        """It is valid everywhere."""


class RandomWalk(Matern):
    """Matérn-1/2 with a lengthscale far beyond the data. Without noise its mean is linear interpolation.

    >>> RandomWalk().name
    'random_walk'
    """

    def __init__(self) -> None:
        super().__init__(nu=0.5)

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        declared = super().declare(scales)
        steps = float(np.mean(scales.span / scales.spacing))
        return declared | {
            "lengthscale": declared["lengthscale"].held_at(SPANS * declared["lengthscale"].unit),
            "variance": variances(scales.y_std * (SPANS * steps**0.5) ** 0.5),
        }
