"""A method in one class."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from kernelgap.data import Training
from kernelgap.errors import KernelgapError
from kernelgap.methods.base import Fitted, Method
from kernelgap.methods.design import completions
from kernelgap.methods.rivals.backtest import Errors
from kernelgap.models.distributions import Distribution
from kernelgap.observations import Array, Observations

type Predictor = Callable[[Observations], Distribution | ArrayLike]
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

    def settled(self, training: Training) -> Rival:
        """With whatever it should choose once, and not again in each backtest."""
        return self

    def fit(self, training: Training, seed: int) -> FittedRival:
        self.check(training)
        return FittedRival(self, training, seed)


class FittedRival(Fitted):
    rows_at_once = 50_000

    def __init__(self, method: Rival, training: Training, seed: int) -> None:
        super().__init__(method, training, seed)
        self.rival, self.continuous = method.settled(training), method.continuous
        self.predictor = self.rival.train(training, seed)
        if not callable(self.predictor):
            raise KernelgapError(f"{type(method).__name__}.train must return a function of the rows to predict at")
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
        if isinstance(predicted, Distribution):
            return predicted
        plain = self.errors.around(means, rows)
        return replace(plain, scale=np.hypot(plain.scale, self._spread_from_unknown(rows, means)))

    def _spread_from_unknown(self, rows: Observations, means: Array) -> Array:
        """How far the prediction would move if the covariates that are missing, or new labels, were known."""
        seen, unknown, spread = self.training.rows.z, np.isnan(rows.z), np.zeros(len(rows))
        for dim, name in enumerate(self.columns.covariates):
            if name in self.columns.categories:
                unknown[:, dim] |= ~np.isin(rows.z[:, dim], seen[:, dim])
        if len(at := np.flatnonzero(unknown.any(1))):
            ways = [
                self._means(self.predictor(way), way) for way in completions(rows[at].without_y(), unknown[at], seen)
            ]
            spread[at] = np.sqrt(np.mean((ways - means[at]) ** 2, axis=0))
        return spread

    def sample(self, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        """Each row keeps its own distribution. Together they are as correlated as the backtests' errors were."""
        distribution, levels = self.distribution(rows), ndtr(self.errors.normals(rows, count, rng))
        return np.stack([distribution.quantile(level) for level in levels.T], 1)
