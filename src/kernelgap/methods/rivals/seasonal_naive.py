from dataclasses import dataclass

import numpy as np

from kernelgap.data import Training
from kernelgap.errors import DataError
from kernelgap.methods.rivals.base import Rival
from kernelgap.methods.rivals.series import Forecast, Record, SeriesRival
from kernelgap.models.distributions import Distribution, normal
from kernelgap.observations import Array


def bridged(y: Array, period: int, steps: Array) -> tuple[Array, Array]:
    """For a random walk from cycle to cycle: each step's mean, given the others, and its variance in cycles.

    Both are NaN at a phase that was never seen.
    """
    seen = np.flatnonzero(~np.isnan(y))
    stride = np.abs(np.r_[steps, len(y)]).max() * 4 + 4 * period  # keeps the phases apart on one sorted line
    keys, asked = np.sort(seen % period * stride + seen), steps % period * stride + steps
    line, values = np.r_[-np.inf, keys, np.inf], np.r_[0.0, y[keys % stride], 0.0]
    sides = np.searchsorted(line, asked) - 1, np.searchsorted(line, asked, "right")
    weights = [np.where((apart := np.abs(line[side] - asked)) < stride / 2, period / apart, 0.0) for side in sides]
    total = np.where(sum(weights) > 0, sum(weights), np.nan)
    return (weights[0] * values[sides[0]] + weights[1] * values[sides[1]]) / total, 1 / total


def step_variance(y: Array, period: int) -> float:
    """The mean square of the change from one cycle to the next."""
    changes = (y[period:] - y[:-period]) ** 2 if period < len(y) else np.empty(0)
    return float(np.nanmean(changes)) if np.isfinite(changes).sum() >= 2 else np.inf


@dataclass(frozen=True)
class SeasonalNaive(SeriesRival):
    """The value one cycle earlier. Inside a gap, a line from that to the value one cycle later.

    Args:
        period: In units of x; days for dates. None takes the calendar's or the data's cycle that changes least.

    >>> monthly = pd.DataFrame({"month": pd.date_range("2020-01", periods=36, freq="MS"), "sales": np.arange(36) % 12})
    >>> fitted = kg.fit(kg.from_frame(monthly, holdout=kg.Holdout("none")), SeasonalNaive())
    >>> fitted.predict(pd.DataFrame({"month": ["2023-04-01"]}))["mean"].tolist()
    [3.0]
    """

    def check(self, training: Training) -> None:
        self.settled(training)

    def settled(self, training: Training) -> Rival:
        rival = super().settled(training)
        if isinstance(rival, SeriesRival) and rival.period is None:
            raise DataError(
                "SeasonalNaive needs a cycle, and neither the dates nor the data show one. Give method.period"
            )
        return rival

    def train_on(self, record: Record) -> Forecast:
        y = record.y
        period = min(map(round, record.periods), key=lambda lag: step_variance(y, lag))
        if (variance := step_variance(y, period)) == np.inf:
            raise DataError(f"SeasonalNaive needs more than one cycle of {period} steps")
        variance = max(variance, 1e-18 * np.nanmean(y**2), 1e-300)

        def at(steps: Array, z: Array) -> Distribution:
            mean, cycles = bridged(y, period, steps)
            unseen = np.isnan(mean)
            return normal(
                np.where(unseen, np.nanmean(y), mean), np.sqrt(np.where(unseen, np.nanvar(y), variance * cycles))
            )

        return Forecast(at, {"period": period, "step_std": variance**0.5})
