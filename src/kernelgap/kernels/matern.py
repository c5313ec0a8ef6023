import math

from torch import Tensor

from kernelgap.errors import SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values
from kernelgap.kernels import matern_table
from kernelgap.kernels.stationary import Stationary, decay
from kernelgap.observations import Scales

STATE_SIZES = {0.5: 1, 1.5: 2, 2.5: 3}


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
    """

    def __init__(self, nu: Setting = None, lengthscale: Setting = None, variance: Setting = None) -> None:
        super().__init__(lengthscale, variance, nu=nu)
        smoothness = self.own["nu"]
        reach = smoothness.starts if smoothness.held else smoothness.bounds
        if reach.min() < matern_table.NU_RANGE[0] or reach.max() > matern_table.NU_RANGE[1]:
            raise SettingError(
                "nu must lie between {:g} and {:g}; the limit of large nu is kernel=rbf".format(*matern_table.NU_RANGE)
            )

    @property
    def state_size(self) -> int | None:
        return STATE_SIZES.get(self.own["nu"].starts.item()) if self.own["nu"].held else None

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        nu = Hyperparameter.scale(1.0, (1.5, 2.5, 0.5), (0.35, 2.5), (0.1, 50), spread=0.8)
        return super().declare(scales) | {"nu": nu}

    def profile(self, r: Tensor, values: Values) -> Tensor:
        return closed_form(r, self.state_size) if self.state_size else matern_table.correlation(r, values["nu"])
