import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from kernelgap.data.cycles import harmonics
from kernelgap.errors import DataError
from kernelgap.methods.rivals.series import Forecast, Record, SeriesRival
from kernelgap.models.distributions import Distribution, normal
from kernelgap.observations import Array

LONG = 1000  # steps
MAX_ESTIMATED_STEPS = 10_000
MAX_SMOOTHED_NUMBERS = 5 * 10**7


@dataclass(frozen=True)
class Structural(SeriesRival):
    """A structural model's Kalman smoother, on statsmodels, with the covariates regressed out.

    A short series gets a level, perhaps a slope, and harmonics that drift. One of more than 1,000 steps gets fixed
    harmonics, a level and an AR(2).

    Args:
        period: In units of x; days for dates. None takes the cycles of the calendar and of the data.

    >>> "sigma2.level" in kg.fit(data, Structural()).hyperparameters
    True
    """

    takes_covariates = True

    def seconds(self, rows: int) -> float:
        return 0.15 + 2.5e-4 * min(rows, MAX_ESTIMATED_STEPS) + 2e-5 * rows

    def train_on(self, record: Record) -> Forecast:
        from statsmodels.tsa.statespace.structural import UnobservedComponents

        seen, long = np.flatnonzero(~np.isnan(record.y)), len(record.y) > LONG
        periods = [period for period in record.periods if 2 * period <= 1.01 * len(record.y)]
        typical = np.nanmean(record.z, axis=0)

        def basis(steps: Array, z: Array) -> Array:
            waves = [harmonics(steps, period, 1, 16 if long else 6) for period in periods]
            return np.hstack([np.nan_to_num(z - typical), np.ones((len(steps), 1)), *waves])

        columns = basis(seen, record.z[seen])
        with_trend = np.column_stack([columns, seen - seen.mean()])  # so that no other column stands in for one
        coefficients = np.linalg.lstsq(with_trend, record.y[seen], rcond=1e-8)[0][:-1]
        if not long:
            coefficients[len(typical) + 1 :] = 0  # its cycles are states
        rest = np.full(len(record.y), np.nan)
        rest[seen] = record.y[seen] - columns @ coefficients
        unit = np.nanstd(rest) or 1.0
        cycles = [
            {"period": period, "harmonics": int(np.clip((period - 0.01) // 2 + (period % 2 == 0), 1, 6))}
            for period in periods
        ]
        shapes: list[dict[str, Any]] = [{"level": "local level", "autoregressive": 2}]
        if not long:
            shapes = [
                {"level": level, "freq_seasonal": cycles or None} for level in ("local level", "local linear trend")
            ]
        with warnings.catch_warnings(action="ignore"):
            fits = [
                UnobservedComponents(rest[-MAX_ESTIMATED_STEPS:] / unit, **shape).fit(disp=False) for shape in shapes
            ]
        # A diffuse state spends the first rows, so the models are compared on those that both predict.
        spent = max(fit.loglikelihood_burn for fit in fits)
        if spent + 2 > len(seen):
            raise DataError(f"Structural needs more than {spent + 1} rows for these cycles, and has {len(seen)}")
        best = int(np.argmax([fit.llf_obs[seen[spent] if not long else 0 :].sum() - len(fit.params) for fit in fits]))

        @lru_cache(maxsize=1)
        def smoothed(before: int, after: int) -> tuple[Array, Array]:
            padded = np.pad(rest / unit, (before, after), constant_values=np.nan)
            with warnings.catch_warnings(action="ignore"):
                # The usual start, a variance of a million, would drown an early gap's variance in rounding.
                model = UnobservedComponents(padded, use_exact_diffuse=True, **shapes[best])
                if len(padded) * model.k_states**2 > MAX_SMOOTHED_NUMBERS:
                    raise DataError(f"{len(padded):,} steps are past the limit of the structural model's smoother")
                prediction = model.smooth(fits[best].params, cov_type="none").get_prediction(information_set="smoothed")
            return prediction.predicted_mean, np.sqrt(np.maximum(prediction.var_pred_mean, 1e-12))

        def at(steps: Array, z: Array) -> Distribution:
            before = max(-int(steps.min()), 0)
            mean, std = (array[steps + before] for array in smoothed(before, max(int(steps.max()) + 1 - len(rest), 0)))
            unknown = np.isnan(z) @ (coefficients[: len(typical)] ** 2 * np.nanvar(record.z, axis=0))
            return normal(basis(steps, z) @ coefficients + unit * mean, np.sqrt((unit * std) ** 2 + unknown))

        found = dict(zip(fits[best].param_names, fits[best].params.tolist(), strict=True))
        found = {name: value * unit**2 if name.startswith("sigma2") else value for name, value in found.items()}
        found |= {f"slope.{number}": float(slope) for number, slope in enumerate(coefficients[: len(typical)])}
        return Forecast(at, found | {f"period.{number}": period for number, period in enumerate(periods)})
