import math
from typing import Literal

import torch
from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Setting, Values, lengthscales, variances
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.observations import Scales


class ArcCosine(Kernel):
    """Cho and Saul's infinitely wide network: k = variance * |u|^n |u'|^n J_n(theta) / pi.

    u is (x - training mean) / lengthscale with sqrt(bias_variance) appended, and theta the angle from u to u'.

    Args:
        order: n, 1 or 2.
        lengthscale: In units of x: one number, or one for each input.
        variance: In squared units of y.
        bias_variance: Of the network's biases.

    >>> ArcCosine(order=2).name
    'arccos2'
    """

    centre: Tensor

    def __init__(
        self,
        order: Literal[1, 2] = 1,
        lengthscale: Setting = None,
        variance: Setting = None,
        bias_variance: Setting = 1.0,
    ) -> None:
        super().__init__(lengthscale=lengthscale, variance=variance, bias_variance=bias_variance)
        self.order = order

    @property
    def name(self) -> str:
        return f"arccos{self.order}"

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        self.register_buffer("centre", torch.tensor(scales.centre))
        return {
            "lengthscale": lengthscales(scales, (0.2, 0.05, 1.0)),
            "variance": variances(scales.y_std),
            "bias_variance": Hyperparameter.scale(1.0, [1], (0.1, 10), (1e-4, 1e4)),
        }

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        def gram(values: Values) -> Tensor:
            u1, u2 = ((x - self.centre) / values["lengthscale"][..., None, :] for x in (x1, x2))
            bias = values["bias_variance"][..., None]
            norm1, norm2 = ((u.square().sum(-1, keepdim=True) + bias).sqrt() for u in (u1, u2))
            norms = norm1 * norm2.mT
            cos = (u1 @ u2.mT + bias) / norms
            # dJ_n / dcos is n^2 J_(n-1), which is finite at theta = 0 where the chain rule through acos is not.
            fixed = cos.detach().clamp(-1, 1)
            rest, sin = math.pi - fixed.acos(), ((1 - fixed) * (1 + fixed)).sqrt()
            j = (rest, sin + rest * fixed, 3 * sin * fixed + rest * (1 + 2 * fixed**2))
            angular = j[self.order] + self.order**2 * j[self.order - 1] * (cos - fixed)
            return values["variance"][..., None] / math.pi * norms**self.order * angular

        return gram
