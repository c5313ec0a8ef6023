"""Regressors that a GP may lean on, for what is sharp or not linear: holidays, and the effects of covariates."""

from collections.abc import Callable

import numpy as np

from kernelgap.data import Training
from kernelgap.data.columns import as_dates
from kernelgap.methods.rivals.features import Features
from kernelgap.observations import Array, Observations
from kernelgap.runtime.resources import threads, tree_threads

NAMES = ("boosted trees", "kernel ridge regression")
MOST_ROWS = 50_000
LANDMARKS = 400
ROWS_AT_ONCE = 20_000


def _trees(features: Features, targets: Array, seed: int) -> Callable[[Observations], Array]:
    from sklearn.ensemble import HistGradientBoostingRegressor

    train = features.training.rows
    yearly = features.training.columns.dates[0] and any(abs(period - 365) < 1 for period in features.periods)

    def table(rows: Observations) -> Array:
        if not yearly:
            return features.for_trees(rows)
        dates = as_dates(rows.x[:, 0])  # trees bin a phase too coarsely to find one day of the year
        return np.column_stack([features.for_trees(rows), dates.month, dates.day])

    trees = HistGradientBoostingRegressor(
        max_iter=int(np.clip(len(train) // 10, 60, 200)),
        max_leaf_nodes=int(np.clip(len(train) // 40, 6, 40)),
        min_samples_leaf=8,
        max_features=0.6,
        categorical_features=list(range(len(features.labels))),
        early_stopping=False,
        random_state=seed,
    ).fit(table(train), targets)
    return lambda rows: trees.predict(table(rows))


def _ridge(features: Features, targets: Array, seed: int) -> Callable[[Observations], Array]:
    """A Gaussian kernel on every column and phase at once, beside a slope for each column."""
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import Ridge

    train, numeric = features.training.rows, features.numbers(features.training.rows[:1]).shape[1]
    phases = np.where(np.arange(len(features.periods)) == 0, 1.3, 0.6)  # the shortest cycle interacts the most
    weights = np.r_[1.0 if features.training.columns.is_series else 0.6, np.full(numeric, 0.6)][:numeric]

    def inputs(rows: Observations) -> Array:
        table = features.for_any_regressor(rows)
        table[:, : numeric + 2 * len(phases)] *= np.r_[weights, phases, phases]
        return table

    gamma = 1.6 / max((seen := inputs(train)).var(0).sum(), 1e-9)
    landmarks = Nystroem(gamma=gamma, n_components=min(LANDMARKS, len(train) // 3 + 1), random_state=seed).fit(seen)

    def basis(rows: Observations) -> Array:
        table = inputs(rows)
        slopes = table[:, int(features.training.columns.is_series) :]  # a trend is the GP's to carry on
        return np.hstack([landmarks.transform(table), slopes])

    ridge = Ridge(1.0).fit(basis(train), targets)
    return lambda rows: ridge.predict(basis(rows))


def trained(training: Training, periods: list[float], seed: int) -> Callable[[Observations], Array]:
    """Each helper's predictions (2, M). The rows must have all their covariates."""
    features = Features(training := training.thinned(MOST_ROWS, seed), periods)
    rows = training.rows
    with threads(0), tree_threads(len(rows)):
        helpers = [train(features, features.targets - features.trend(rows), seed) for train in (_trees, _ridge)]

    def of_block(asked: Observations) -> Array:
        return np.array([features.in_units(features.trend(asked) + helper(asked), asked) for helper in helpers])

    def predict(asked: Observations) -> Array:
        with threads(0), tree_threads(0):
            return np.hstack([of_block(asked[at : at + ROWS_AT_ONCE]) for at in range(0, len(asked), ROWS_AT_ONCE)])

    return predict
