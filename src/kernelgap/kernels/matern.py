import math

import numpy as np
import torch
from torch import Tensor

from kernelgap.errors import SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values
from kernelgap.kernels import matern_table
from kernelgap.kernels.forms import Form
from kernelgap.kernels.stationary import Stationary, decay
from kernelgap.observations import Scales

ORDERS = {0.5: 1, 1.5: 2, 2.5: 3}
POLYNOMIALS = {1: [1.0], 2: [1.0, -1.0], 3: [1.0, -1.0, 2 / 3]}  # their coefficients of (-z)^k / k!


def half_integer_form(order: int, lengthscale: Tensor, variance: Tensor) -> Form:
    """The transition is one Jordan block: exp(-z) (-z)^k / k! on its k-th diagonal."""
    rows, columns = pattern = np.array([(i, j) for i in range(order) for j in range(i, order)]).T

    def transition(steps: Tensor) -> Tensor:
        minus_z = (-math.sqrt(2 * order - 1) / lengthscale) * steps
        diagonals = [decay(minus_z)]
        for power in range(1, order):
            diagonals.append(diagonals[-1] * minus_z if power == 1 else diagonals[-1] * minus_z / power)
        return torch.stack([diagonals[k] for k in columns - rows], -2)

    return Form(np.eye(order)[0], variance * variance.new_tensor(POLYNOMIALS[order]), pattern, transition)


def closed_form(r: Tensor, size: int) -> Tensor:
    """The correlation at nu = size - 1/2."""
    minus_z = -math.sqrt(2 * size - 1) * r
    if size == 1:
        return decay(minus_z)
    return (1 - minus_z if size == 2 else (1 - minus_z).addcmul(minus_z, minus_z, value=1 / 3)) * decay(minus_z)


class Matern(Stationary):
    """k = variance * 2^(1 - nu) / Gamma(nu) * z^nu * K_nu(z), with z = sqrt(2 nu) r.

    The smoothness nu is a continuous, differentiable hyperparameter. Held at 1/2, 3/2 or 5/2,
    it gives the closed forms, and in one dimension the state-space solver.

    Args:
        nu: From 0.1 (rough) to 50 (nearly RBF).
        lengthscale: In units of x: one number, or one for each input.
        variance: In squared units of y.
        isotropic: Whether all inputs share one lengthscale.
        rotated: Whether, on a map, the two lengthscales are along and across the `angle`.
        angle: In degrees from the first input towards the second.

    >>> float(Matern(nu=0.5, lengthscale=2.0, variance=1.0)(torch.tensor([0.0, 1.0]))[0, 1].round(decimals=4))
    0.6065
    """

    def __init__(
        self,
        nu: Setting = None,
        lengthscale: Setting = None,
        variance: Setting = None,
        *,
        isotropic: bool = False,
        rotated: bool = False,
        angle: Setting = None,
    ) -> None:
        super().__init__(lengthscale, variance, isotropic=isotropic, rotated=rotated, angle=angle, nu=nu)
        smoothness = self.own["nu"]
        reach = smoothness.starts if smoothness.held else smoothness.bounds
        if reach.min() < matern_table.NU_RANGE[0] or reach.max() > matern_table.NU_RANGE[1]:
            raise SettingError(
                "nu must lie between {:g} and {:g}; the limit of large nu is kernel=rbf".format(*matern_table.NU_RANGE)
            )

    @property
    def order(self) -> int | None:
        """nu + 1/2, where it is held at a value with a closed form."""
        return ORDERS.get(self.own["nu"].starts.item()) if self.own["nu"].held else None

    @property
    def name(self) -> str:
        return f"matern{2 * self.order - 1}2" if self.order and type(self) is Matern else super().name

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        nu = Hyperparameter.scale(1.0, (1.5, 2.5, 0.5), (0.35, 2.5), (0.1, 50), spread=0.8)
        return super().declare(scales) | {"nu": nu}

    def profile(self, r: Tensor, values: Values) -> Tensor:
        return closed_form(r, self.order) if self.order else matern_table.correlation(r, values["nu"])

    def form(self, values: Values) -> Form | None:
        if self.order is None or len(self.inputs) > 1:
            return None
        return half_integer_form(self.order, values["lengthscale"], values["variance"])
