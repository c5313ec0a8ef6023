from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels.stationary import Stationary, decay


class RBF(Stationary):
    """k = variance * exp(-r^2 / 2)."""

    def profile(self, r: Tensor, values: Values) -> Tensor:
        return decay(-0.5 * r.square())
