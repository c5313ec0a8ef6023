from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Setting, Values, variances
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.kernels.forms import Form
from kernelgap.observations import Scales


class Linear(Kernel):
    """A slope for each input: k = sum over inputs of variance (x - c) (x' - c), where c is the training mean.

    Args:
        variance: Of each slope, in squared units of y over x.

    >>> Matern().on("lon", "lat") + Linear().on("height")
    Matern().on('lon', 'lat') + Linear().on('height')
    """

    timeless = True
    centre: Tensor

    def __init__(self, variance: Setting = None) -> None:
        super().__init__(variance=variance)

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        self.register_buffer("centre", torch.tensor(scales.centre))
        spread = scales.train.x.std(0)
        slope = variances(scales.y_std / np.where(spread > 0, spread, 1.0))
        return {"variance": replace(slope, starts=slope.starts / scales.dims, typical=slope.typical * [[0.1], [1e-3]])}

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        offsets1, offsets2 = x1 - self.centre, x2 - self.centre
        return lambda values: (offsets1 * values["variance"][..., None, :]) @ offsets2.mT

    def diagonal(self, x: Tensor, values: Values) -> Tensor:
        return ((x - self.centre).square() * values["variance"][..., None, :]).sum(-1)

    def form(self, values: Values) -> Form:
        return Form.timeless(values["variance"], lambda x: x - self.centre)
