"""A GP's errors in gaps that are cut into its own training rows, at its fitted hyperparameters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kernelgap.data import Training
from kernelgap.data.distance import coordinates, distances
from kernelgap.data.folds import regions
from kernelgap.methods.fitted_gp import FittedGP
from kernelgap.methods.refining import helpers
from kernelgap.methods.refining.outliers import wild
from kernelgap.methods.rivals.backtest import folds_of
from kernelgap.models.distributions import Mixture
from kernelgap.observations import Array, Observations

FOLDS = 6
ENOUGH_ROWS = 60_000
MOST_IN_A_FOLD = 40_000


def _series_folds(training: Training, rng: np.random.Generator) -> Iterator[Array]:
    """Blocks take turns. They are of all lengths up to that of the longest hole in, or beside, the training rows."""
    by_task = list(training.rows.rows_by_task().values())
    x = training.rows.x[longest := max(by_task, key=len), 0]
    holes = np.diff(np.r_[training.reach.x[:, 0].min(), x, training.reach.x[:, 0].max()])
    most = np.clip(holes.max() / (np.ptp(x) or 1.0), 1 / 50, 1 / 12) * len(longest)
    lengths = np.exp(rng.uniform(np.log(2), np.log(max(most, 3)), len(training.rows) // 2 + 1))
    fold = np.empty(len(training.rows), int)
    fold[np.concatenate(by_task)] = np.searchsorted(lengths.cumsum(), np.arange(len(fold))) % FOLDS
    yield from np.equal.outer(range(FOLDS), fold)


def _map_folds(training: Training, rng: np.random.Generator) -> Iterator[Array]:
    """In each fold, a sixth of the map's regions: from a few large ones to many of a few rows each."""
    points = coordinates(training.rows.x, training.rows.x, training.columns)
    counts = np.geomspace(18, np.clip(len(points) / 4, 36, 3000), FOLDS).astype(int)
    for count in counts[[0, 3, 5, 1, 4, 2]]:  # so that the first few span the sizes too
        yield rng.permutation(count)[regions(points, count)] % FOLDS == 0


def _folds(training: Training, rng: np.random.Generator) -> Iterator[Array]:
    columns = training.columns
    return (_series_folds if columns.is_series else _map_folds if training.is_spatial else folds_of)(training, rng)


@dataclass(frozen=True)
class Vantage:
    """The GP and its helpers, given some of the training rows. All of it is on the GP's own scale."""

    gp: FittedGP
    rows: Observations  # with the outliers that recur
    helper: Callable[[Observations], Array] | None
    echoes: list[Callable[[Observations], Array]]  # what the GP would predict, were a helper's values the data

    @staticmethod
    def of(fitted: FittedGP, kept: Array) -> Vantage:
        posterior, design, rows = fitted.posterior.typical, fitted.design, fitted.seen.rows
        encoded = posterior.warped(fitted.screen.encode(design, rows))[kept & ~fitted.screen.outliers]
        gp, warped = fitted.with_posterior(posterior.given(encoded)), posterior.warped(rows)
        usable = warped[kept & ~wild(rows, fitted.screen.outliers)]
        if (
            fitted.training.is_spatial and not fitted.columns.covariates
        ):  # of a place alone, they know no more than the GP
            return Vantage(gp, usable, None, [])

        def complete(some: Observations) -> Observations:
            return replace(some, z=design.imputed(some)[0])

        predict = helpers.trained(replace(fitted.seen, rows=complete(usable)), fitted.cycles.tolist(), fitted.seed)
        at_rows = predict(complete(warped[kept & ~fitted.screen.outliers]))
        smoothers = [posterior.given(replace(encoded, y=values)) for values in at_rows]
        echoes = [lambda asked, one=one: one.moments(design.encode(asked))[0][0] for one in smoothers]
        return Vantage(gp, usable, lambda asked: predict(complete(asked)), echoes)  # type: ignore[arg-type]

    def advice(self, rows: Observations, means: Array) -> Array:
        """(2, helpers, M): what each helper knows that the GP could not learn from it, and how far they disagree."""
        if not self.helper:
            return np.zeros((2, len(helpers.NAMES), len(rows)))
        helped = self.helper(rows)
        return np.stack([helped - [echo(rows) for echo in self.echoes], helped - means])


@dataclass(frozen=True)
class Backtest:
    rows: Observations  # fold by fold, in order along a series
    predicted: Mixture
    advice: Array
    distance: Array
    fold: Array

    @staticmethod
    def of(fitted: FittedGP) -> Backtest:
        training, rng, parts = fitted.seen, np.random.default_rng(fitted.seed), []
        rows, warped = training.rows, fitted.on_own_scale(training.rows)
        order, usable = np.concatenate(list(rows.rows_by_task().values())), ~wild(rows, fitted.screen.outliers)
        for number, held in enumerate(_folds(training, rng)):
            held = held & np.isin(rows.task, rows.task[~held & ~fitted.screen.outliers])  # every task keeps a row
            if len(at := order[(held & usable)[order]]):
                asked, vantage = warped[at[:: 1 + len(at) // MOST_IN_A_FOLD]], Vantage.of(fitted, ~held)
                predicted = vantage.gp.distribution(asked)
                moments = np.vstack([predicted.means, predicted.variances, predicted.latent_variances])
                distance = distances(vantage.rows, asked, training.columns)
                parts.append((asked, moments, vantage.advice(asked, moments[0]), distance, np.full(len(asked), number)))
            if len(parts) > 1 and sum(len(part[0]) for part in parts) > ENOUGH_ROWS:
                break
        asked_rows, *arrays = zip(*parts, strict=True)
        moments, advice, distance, fold = (np.concatenate(of_folds, -1) for of_folds in arrays)
        return Backtest(Observations.joined(asked_rows), Mixture(*moments[:, None]), advice, distance, fold)
