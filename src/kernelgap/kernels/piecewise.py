from typing import Literal

from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Setting, Values, lengthscales, variances
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.kernels.stationary import distance
from kernelgap.observations import Scales


class PiecewisePolynomial(Kernel):
    """The compactly supported kernels of Rasmussen and Williams, equation 4.21.

    Args:
        q: The degree, 1 or 2.
        lengthscale: In units of x: one number, or one for each input.
        variance: In squared units of y.

    >>> float(PiecewisePolynomial(1, lengthscale=2.0, variance=1.0)(torch.tensor([0.0, 1.0]))[0, 1])
    0.3125
    """

    stationary = True

    def __init__(self, q: Literal[1, 2] = 1, lengthscale: Setting = None, variance: Setting = None) -> None:
        super().__init__(lengthscale=lengthscale, variance=variance)
        self.q = q

    @property
    def name(self) -> str:
        return f"piecewise{self.q}"

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        return {"lengthscale": lengthscales(scales), "variance": variances(scales.y_std)}

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        scaled, j = distance(x1, x2), x1.shape[-1] // 2 + self.q + 1

        def gram(values: Values) -> Tensor:
            r = scaled(values["lengthscale"]).clamp_max(1)
            polynomial = 1 + (j + 1) * r if self.q == 1 else 1 + r * (j + 2 + r * ((j**2 + 4 * j + 3) / 3))
            # Two low powers take torch's fast path, where one high power calls pow.
            return values["variance"][..., None] * (1 - r) ** j * (1 - r) ** self.q * polynomial

        return gram
