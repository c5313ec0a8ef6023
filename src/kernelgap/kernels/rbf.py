from torch import Tensor

from kernelgap.hyperparameters import Setting, Values
from kernelgap.kernels.stationary import Stationary, decay


class RBF(Stationary):
    """k = variance * exp(-r^2 / 2).

    Args:
        lengthscale: In units of x: one number, or one for each input.
        variance: In squared units of y.
        isotropic: Whether all inputs share one lengthscale.
        rotated: Whether, on a map, the two lengthscales are along and across the `angle`.
        angle: In degrees from the first input towards the second.

    >>> float(RBF(lengthscale=1.0, variance=1.0)(torch.tensor([0.0, 1.0]))[0, 1].round(decimals=4))
    0.6065
    """

    def __init__(
        self,
        lengthscale: Setting = None,
        variance: Setting = None,
        *,
        isotropic: bool = False,
        rotated: bool = False,
        angle: Setting = None,
        **settings: Setting,
    ) -> None:
        super().__init__(lengthscale, variance, isotropic=isotropic, rotated=rotated, angle=angle, **settings)

    def profile(self, r: Tensor, values: Values) -> Tensor:
        return decay(-0.5 * r.square())
