"""scikit-learn's regressors as rivals."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kernelgap.data import Training
from kernelgap.errors import DataError, KernelgapError, SettingError
from kernelgap.methods.rivals.base import Predictor, Rival
from kernelgap.methods.rivals.features import Features
from kernelgap.methods.rivals.series import check_period, periods_of, step_of
from kernelgap.observations import Array, Observations
from kernelgap.runtime.estimate import Estimate
from kernelgap.runtime.resources import tree_threads


class _WithPeriods(Rival):
    period: float | list[float] | None

    def __post_init__(self) -> None:
        check_period(self.period)

    def settled(self, training: Training) -> Self:
        """Cycles are along a lone input, or a first one that holds dates."""
        if self.period is None and not (training.columns.is_series or training.columns.dates[0]):
            return self
        return replace(self, period=periods_of(training, step_of(training), self.period, 1.0) or None)  # type: ignore[type-var]

    def features(self, training: Training, centred: bool = True) -> Features:
        return Features(training, [] if self.period is None else list(np.atleast_1d(self.period)), centred)


@dataclass(frozen=True)
class _Trained:
    predict: Predictor
    periods: list[float]

    def __call__(self, rows: Observations) -> Any:
        return self.predict(rows)

    @property
    def hyperparameters(self) -> dict[str, float]:
        return {f"period.{number}": float(period) for number, period in enumerate(self.periods)}


@dataclass(frozen=True)
class Trees(_WithPeriods):
    """scikit-learn's boosted trees on the inputs, the covariates, the task and each cycle's phase.

    Trees cannot carry a trend on, so where a line explains most of a series it is taken out first.

    Args:
        period: In units of x; days for dates. None takes the cycles of the calendar and of the data.
        iterations: Of boosting.

    >>> bool(kg.score(kg.fit(data, Trees()), data)["rmse_ood"] < 1)
    True
    """

    period: float | list[float] | None = None
    iterations: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.iterations < 1:
            raise SettingError(f"iterations must be at least 1, not {self.iterations}")

    def estimate(self, training: Training) -> Estimate:
        """The backtests fit about ten times."""
        each_tree = 6e-4 + 1.5e-8 * len(training.rows) * (len(training.columns.described) + 3)
        return Estimate(10 * self.iterations * each_tree, ("fewer method.iterations",))

    def train(self, training: Training, seed: int) -> Predictor:
        from sklearn.ensemble import HistGradientBoostingRegressor

        features, train = self.features(training), training.rows
        trees = HistGradientBoostingRegressor(
            max_iter=self.iterations,
            max_leaf_nodes=int(np.clip(len(train) // 12, 4, 31)),
            min_samples_leaf=int(np.clip(len(train) // 60, 2, 20)),
            categorical_features=list(range(len(features.labels))),
            early_stopping=False,
            random_state=seed,
        )
        with tree_threads(len(train)):
            trees.fit(features.for_trees(train), features.targets - features.trend(train))

        def predict(rows: Observations) -> Array:
            with tree_threads(len(rows)):
                return features.in_units(features.trend(rows) + trees.predict(features.for_trees(rows)), rows)

        return _Trained(predict, features.periods)


@dataclass(frozen=True)
class Estimator(_WithPeriods):
    """Any scikit-learn regressor. It gets standardised inputs and targets, and the run's seed unless it has its own.

    Args:
        regressor: It is cloned for each fit.
        period: In units of x; days for dates. None takes the cycles of the calendar and of the data.

    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> len(kg.fit(data, Estimator(KNeighborsRegressor(3))).predict([70.0, 71.0]))
    2
    """

    regressor: Any
    period: float | list[float] | None = None

    def __post_init__(self) -> None:
        from sklearn.base import BaseEstimator, is_regressor

        super().__post_init__()
        if not isinstance(self.regressor, BaseEstimator) or not is_regressor(self.regressor):
            raise KernelgapError(f"{type(self.regressor).__name__} is no scikit-learn regressor")

    def train(self, training: Training, seed: int) -> Predictor:
        from sklearn.base import clone
        from sklearn.utils import get_tags

        regressor = clone(self.regressor)
        features = self.features(training, centred=not get_tags(regressor).target_tags.positive_only)
        unseeded = [
            key for key, value in regressor.get_params().items() if key.endswith("random_state") and value is None
        ]
        regressor.set_params(**dict.fromkeys(unseeded, seed))

        def predict(rows: Observations) -> Array:
            return features.in_units(regressor.predict(features.for_any_regressor(rows)), rows)

        try:
            regressor.fit(features.for_any_regressor(training.rows), features.targets)
            predict(training.rows[:1])
        except ValueError as error:  # scikit-learn's way of refusing a setting or the data
            raise DataError(f"{type(regressor).__name__}: {error}") from None
        return _Trained(predict, features.periods)
