"""A method in one class."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from kernelgap.data import Training
from kernelgap.errors import KernelgapError
from kernelgap.methods.base import Fitted, Method
from kernelgap.methods.rivals.backtest import Errors
from kernelgap.models.distributions import Distribution
from kernelgap.observations import Array, Observations

Predictor: TypeAlias = Callable[[Observations], Distribution | ArrayLike]
"""Gives each row's distribution, or only its mean. It may have `hyperparameters`, a dict, which is logged."""


class Rival(Method):
    """A subclass writes `train`. If that gives only means, its intervals come from backtests in the training rows.

    It is stored as its rows and seed, and trained again when it is loaded.

    >>> class Median(Rival):
    ...     def train(self, training, seed):
    ...         return lambda rows: np.full(len(rows), np.median(training.rows.y))
    >>> sorted(kg.score(kg.fit(data, Median()), data))
    ['coverage_ood', 'crps_ood', 'diag_nlml_ood', 'rmse_ood', 'width_ood']
    """

    continuous = True

    @abstractmethod
    def train(self, training: Training, seed: int) -> Predictor: ...

    def settled(self, training: Training) -> "Rival":
        """With whatever it should choose once, and not again in each backtest."""
        return self

    def fit(self, training: Training, seed: int) -> "FittedRival":
        self.check(training)
        return FittedRival(self, training, seed)


class FittedRival(Fitted):
    rows_at_once = 50_000

    def __init__(self, method: Rival, training: Training, seed: int) -> None:
        super().__init__(method, training, seed)
        self.rival, self.continuous = method.settled(training), method.continuous
        self.predictor = self.rival.train(training, seed)
        self.distribution(training.rows[:1])  # any backtests are part of the fit

    @property
    def hyperparameters(self) -> dict[str, float]:
        return getattr(self.predictor, "hyperparameters", {})

    def _means(self, predicted: Distribution | ArrayLike, rows: Observations) -> Array:
        means = predicted.mean if isinstance(predicted, Distribution) else np.asarray(predicted, dtype=float).ravel()
        if means.shape != (len(rows),) or not np.isfinite(means).all():
            raise KernelgapError(f"{type(self.method).__name__} must give one finite prediction for each row")
        return means

    @cached_property
    def errors(self) -> Errors:
        def predict(training: Training, rows: Observations) -> Array:
            return self._means(self.rival.train(training, self.seed)(rows.without_y()), rows)

        return Errors.of(predict, self.training, np.random.default_rng(self.seed))

    def distribution(self, rows: Observations) -> Distribution:
        means = self._means(predicted := self.predictor(rows.without_y()), rows)
        return predicted if isinstance(predicted, Distribution) else self.errors.around(means, rows)

    def sample(self, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        """Each row keeps its own distribution. Together they are as correlated as the backtests' errors were."""
        distribution, levels = self.distribution(rows), ndtr(self.errors.normals(rows, count, rng))
        return np.stack([distribution.quantile(each) for each in levels.T], 1)
