import warnings
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from kernelgap.errors import DataError
from kernelgap.methods.rivals.seasonal_naive import bridged, step_variance
from kernelgap.methods.rivals.series import Forecast, Record, SeriesRival
from kernelgap.models.distributions import Distribution, Exponentiated, normal
from kernelgap.observations import Array

MIN_STRETCH = 10
MAX_STRETCH = 4000
MAX_PERIOD = 400
MAX_LOG_ERROR = 0.25  # logarithms stand in for multiplicative errors; past this their mean runs away
LONGEST_ESTIMATED_SEASON = 24  # the first states of a longer one are set by statsmodels' heuristic


def _longest_stretch(y: Array) -> slice:
    """Between holes of more than two steps. Of a long one, its end."""
    seen = np.flatnonzero(~np.isnan(y))
    stretch = max(np.split(seen, np.flatnonzero(np.diff(seen) > 3) + 1), key=len)
    return slice(max(stretch[0], stretch[-1] + 1 - MAX_STRETCH), stretch[-1] + 1)


def _filled(y: Array, period: int) -> Array:
    for lag in (period, 1):
        y = np.where(np.isnan(y), bridged(y, lag, np.arange(len(y)))[0], y)
    return y


def _model(y: Array, trend: str | None, period: int, estimated: bool) -> Any:
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    return ETSModel(
        y,
        trend=trend and "add",
        damped_trend=trend == "damped",
        seasonal="add" if period > 1 else None,
        seasonal_periods=period if period > 1 else None,
        initialization_method="estimated" if estimated else "heuristic",
    )


@dataclass(frozen=True)
class ETS(SeriesRival):
    """Exponential smoothing, on statsmodels. AICc chooses the trend, the season, and whether to take logarithms.

    It looks only backwards: inside a gap it forecasts from the last value before it. Its parameters are estimated on
    the longest stretch that has no hole of more than two steps.

    Args:
        period: In units of x; days for dates. None takes a cycle of the calendar's or the data's, if there is one.

    >>> "smoothing_level" in kg.fit(data, ETS()).hyperparameters
    True
    """

    def seconds(self, rows: int) -> float:
        return 0.25 + 1e-4 * min(rows, MAX_STRETCH) + 2e-6 * rows

    def train_on(self, record: Record) -> Forecast:
        stretch = _longest_stretch(record.y)
        if (length := stretch.stop - stretch.start) < MIN_STRETCH:
            raise DataError(f"ETS needs {MIN_STRETCH} rows with no long hole among them, and the most here is {length}")
        fitting = [
            period
            for period in map(round, record.periods)
            if period <= min(MAX_PERIOD, (length - 10) / 2 + 3, length / 2)
        ]
        seasons = [1, *sorted(fitting, key=lambda period: step_variance(record.y, period))[:1]]
        if step_variance(record.y, seasons[-1]) < step_variance(record.y, 1):
            seasons = seasons[1:]  # the whole record shows a season, which AICc on one short stretch could not afford
        transforms = (False, True) if np.nanmin(record.y) > 0 else (False,)
        best = None
        with warnings.catch_warnings(action="ignore"):
            for logged, trend, period in product(transforms, (None, "damped", "straight"), seasons):
                if logged and trend == "straight":  # exponential growth without end
                    continue
                y = _filled(np.log(record.y) if logged else record.y, period)
                centre, unit = y.mean(), y.std() or 1.0
                z = (y - centre) / unit
                fit = _model(z[stretch], trend, period, period <= LONGEST_ESTIMATED_SEASON).fit(disp=False, maxiter=200)
                if logged and unit * fit.mse**0.5 > MAX_LOG_ERROR:
                    continue
                jacobian = length * np.log(unit) + (y[stretch].sum() if logged else 0.0)
                score = np.nan_to_num(fit.aicc + 2 * jacobian, nan=np.inf) if fit.df_model + 2 < length else np.inf
                if best is None or score < best[0]:
                    best = score, fit, logged, trend, period, z, centre, unit
            assert best is not None
            _, fit, logged, trend, period, z, centre, unit = best
            parameters = {
                name: float(value)
                for name, value in zip(fit.param_names, fit.params, strict=True)
                if "initial" not in name
            }
            whole = fit if length == len(z) else _model(z, trend, period, False).smooth(list(parameters.values()))
        variance = max(fit.mse * length / max(length - fit.df_model, 1), 1e-18)
        smoothed = _Smoothed(whole, parameters, period, variance, np.flatnonzero(~np.isnan(record.y)))

        def at(steps: Array, covariates: Array) -> Distribution:
            mean, std = smoothed.forecast(steps)
            plain = normal(centre + unit * mean, unit * (np.minimum(std, 3 / unit) if logged else std))
            return Exponentiated(plain) if logged else plain

        return Forecast(at, parameters | ({"period": period} if period > 1 else {}) | {"logarithm": float(logged)})


@dataclass(frozen=True)
class _Smoothed:
    """The forecasts of an additive model from any origin (Hyndman, Koehler, Ord and Snyder 2008, chapter 6)."""

    result: Any
    parameters: dict[str, float]
    period: int
    variance: float
    seen: Array  # the steps that have a value

    def forecast(self, steps: Array) -> tuple[Array, Array]:
        origin = self.seen[np.maximum(np.searchsorted(self.seen, steps) - 1, 0)]
        ahead = np.maximum(np.abs(steps - origin), 1)
        lags = np.arange(1, ahead.max() + 1)
        damped = (self.parameters.get("damping_trend", 1.0) ** lags).cumsum()
        mean, gain = self.result.level[origin], np.full(len(lags), self.parameters["smoothing_level"])
        if "smoothing_trend" in self.parameters:
            mean = mean + np.sign(steps - origin) * damped[ahead - 1] * self.result.slope[origin]
            gain += self.parameters["smoothing_trend"] * damped
        if self.period > 1:
            latest = origin - (origin - steps) % self.period
            mean = mean + self.result.season[np.where(latest < 0, latest + self.period, latest)]
            gain += self.parameters["smoothing_seasonal"] * (lags % self.period == 0)
        return mean, np.sqrt(self.variance * (1 + np.r_[0.0, (gain**2).cumsum()][ahead - 1]))
