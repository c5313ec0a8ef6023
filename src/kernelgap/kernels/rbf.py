from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels.stationary import Stationary, decay


class RBF(Stationary):
    """k = variance * exp(-r^2 / 2).

    Args:
        lengthscale: In units of x: one number, or one for each input.
        variance: In squared units of y.

    >>> float(RBF(lengthscale=1.0, variance=1.0)(torch.tensor([0.0, 1.0]))[0, 1].round(decimals=4))
    0.6065
    """

    def profile(self, r: Tensor, values: Values) -> Tensor:
        return decay(-0.5 * r.square())
