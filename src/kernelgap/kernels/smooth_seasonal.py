from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Setting, Values, lengthscales, variances
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.kernels.matern import closed_form
from kernelgap.kernels.periodic import shapes
from kernelgap.kernels.periods import periods
from kernelgap.kernels.quasi_periodic import drifting_season
from kernelgap.kernels.stationary import decay, differences, distance
from kernelgap.observations import Scales


class SmoothSeasonal(Kernel):
    """An RBF trend, plus a drifting season, plus a Matérn-3/2 for what they leave.

    It is surer of a trend than `Seasonal`, often too sure, and has no state-space form.

    Args:
        period: In units of x; days for dates.
        shape: The lengthscale within a period, without a unit.
        season_lengthscale: How long the season keeps its form.
        season_variance: In squared units of y.
        trend_lengthscale: In units of x.
        trend_variance: In squared units of y.
        lengthscale: Of the Matérn term.
        variance: Of the Matérn term.

    >>> SmoothSeasonal(period=365.25)
    SmoothSeasonal(period=365.25)
    """

    stationary = True

    def __init__(
        self,
        period: Setting = None,
        shape: Setting = None,
        season_lengthscale: Setting = None,
        season_variance: Setting = None,
        trend_lengthscale: Setting = None,
        trend_variance: Setting = None,
        lengthscale: Setting = None,
        variance: Setting = None,
    ) -> None:
        super().__init__(
            period=period,
            shape=shape,
            season_lengthscale=season_lengthscale,
            season_variance=season_variance,
            trend_lengthscale=trend_lengthscale,
            trend_variance=trend_variance,
            lengthscale=lengthscale,
            variance=variance,
        )

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        return {
            "period": periods(scales, self.settings["period"], repeats=2),
            "shape": shapes(scales),
            "season_lengthscale": lengthscales(scales, [1.0]),
            "season_variance": variances(scales.y_std / 3),
            "trend_lengthscale": lengthscales(scales, [1.0]),
            "trend_variance": variances(scales.y_std),
            "lengthscale": lengthscales(scales, [0.03]),
            "variance": variances(scales.y_std / 10),
        }

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        lags, r = differences(x1, x2), distance(x1, x2)

        def gram(values: Values) -> Tensor:
            trend = decay(-0.5 * r(values["trend_lengthscale"]).square())
            season = drifting_season(lags, values["period"], values["shape"], values["season_lengthscale"])
            return (
                values["trend_variance"][..., None] * trend
                + values["season_variance"][..., None] * season
                + values["variance"][..., None] * closed_form(r(values["lengthscale"]), 2)
            )

        return gram
