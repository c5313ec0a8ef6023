"""The seam. Scores, plots, serving and storage see only what is here."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kernelgap.data import Columns, Spelling, Training
from kernelgap.data.query import Query
from kernelgap.data.sheet import Sheet
from kernelgap.errors import KernelgapError
from kernelgap.models.distributions import TAIL, Distribution
from kernelgap.observations import Array, Observations
from kernelgap.runtime.estimate import Estimate

RESULTS = ("mean", "std", "std_latent", "lower", "upper")


def section(arrays: dict[str, Array], prefix: str) -> dict[str, Array]:
    """The stored arrays whose names start with the prefix, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


class Method(ABC):
    """A way from training rows to predictions. It never sees a held-out target.

    >>> isinstance(Trees().fit(data.training, seed=0), Fitted)
    True
    """

    def check(self, training: Training) -> None:  # noqa: B027
        """Refuse data that the method cannot suit, before any fitting."""

    def estimate(self, training: Training) -> Estimate:
        """How long a fit will take, where the method can tell."""
        return Estimate(0.0)

    @abstractmethod
    def fit(self, training: Training, seed: int) -> Fitted: ...

    def restore(self, training: Training, seed: int, state: dict[str, Array]) -> Fitted:
        """The fit whose `state` this is. By default it is made again from its rows and seed."""
        return self.fit(training, seed)


class Fitted(ABC):
    """What `kernelgap.fit` gives. A method writes `distribution` and `sample`, and the rest where it has them.

    >>> fitted = kg.fit(data, Matern(nu=1.5))
    >>> list(fitted.predict(pd.DataFrame({"day": [70, 71]}), quantiles=[0.9]))
    ['mean', 'std', 'std_latent', 'lower', 'upper', 'q0.9']
    """

    notes: tuple[str, ...] = ()
    """What the user should know before trusting the fit."""
    findings: tuple[str, ...] = ()
    """What the fit found in the data, in plain lines."""
    rows_at_once = 10**6
    """How many rows' distributions fit in memory."""
    threaded_rows = 0
    """The size of its dense algebra, which says whether several cores would help."""
    continuous = True
    """False where it predicts only at the steps of a grid."""
    config: dict[str, Any] | None = None
    """The configuration that it was built from, if any."""

    def __init__(self, method: Method, training: Training, seed: int) -> None:
        self.method = method
        self.training = training
        self.seed = seed
        self.diagnostics: dict[str, float] = {}
        self.tags: dict[str, str] = {}

    @abstractmethod
    def distribution(self, rows: Observations) -> Distribution:
        """Of a new observation at each row."""

    @abstractmethod
    def sample(self, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        """Joint draws (M, count) of new observations."""

    def condition(self, rows: Observations) -> Fitted:
        """The same fit, given further values, which replace the training rows at their inputs. By default it refits."""
        return self.method.fit(self.training.given(rows), self.seed)

    def state(self) -> dict[str, Array]:
        """What `Method.restore` needs, besides the rows and the seed."""
        return {}

    def log_evidence(self) -> Array | None:
        """log p(training y) for each task."""
        return None

    def log_joint(self, rows: Observations) -> tuple[float, Array] | None:
        """log p(y of these rows, together | training y), in all and for each task."""
        return None

    def components(self, rows: Observations) -> dict[str, tuple[int, Distribution]]:
        """For a sum: by term, the column of `Columns.described` to draw it against, and what it explains."""
        return {}

    def on_own_scale(self, rows: Observations) -> Observations:
        """With y and its errors on the scale of `components`, which a warp changes."""
        return rows

    @property
    def core(self) -> Fitted:
        """The fit itself, without any that wrap it."""
        return self

    @property
    def sketch(self) -> Fitted:
        """Nearly the same predictions, as cheaply as they can be had, for a figure."""
        return self

    def periods(self) -> dict[str, float]:
        """Of a series' cycles, by the term of `components` that has each, or by any other name."""
        return {}

    def outliers(self) -> Array:
        """Which training rows lost their weight."""
        return np.zeros(len(self.training.rows), bool)

    def samples(self) -> dict[str, Array]:
        """The values that each inferred hyperparameter takes among the settings that are averaged."""
        return {}

    @property
    def hyperparameters(self) -> dict[str, float]:
        """Each one's estimate, in the data's units."""
        return {}

    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% interval of each hyperparameter that has one."""
        return {}

    # What follows is written once, for every method.

    @property
    def columns(self) -> Columns:
        return self.training.columns

    def summary(self) -> pd.DataFrame:
        """Each hyperparameter by name: its `estimate`, and the `lower` and `upper` ends of its 95% interval."""
        intervals = self.intervals()
        rows = {name: (value, *intervals.get(name, (np.nan, np.nan))) for name, value in self.hyperparameters.items()}
        return pd.DataFrame.from_dict(rows, "index", float, ["estimate", "lower", "upper"]).rename_axis("name")

    def distributions(self, rows: Observations) -> Iterator[tuple[slice, Distribution]]:
        """In blocks of bounded size."""
        for start in range(0, len(rows), self.rows_at_once):
            block = slice(start, start + self.rows_at_once)
            yield block, self.distribution(rows[block])

    def results(self, rows: Observations, quantiles: Sequence[float] = ()) -> pd.DataFrame:
        """`predict`, for rows that are read already. One with a missing input gets NaN."""
        if not all(0 < level < 1 for level in quantiles):
            raise KernelgapError(f"Quantiles must lie between 0 and 1, not {', '.join(map(str, quantiles))}")
        table = np.full((len(rows), len(RESULTS) + len(quantiles)), np.nan)
        complete = np.flatnonzero(rows.complete)
        for block, distribution in self.distributions(self.with_y_err(rows[complete])):
            ends = map(distribution.quantile, (TAIL, 1 - TAIL, *quantiles))
            table[complete[block]] = np.column_stack(
                [distribution.mean, distribution.std, distribution.std_latent, *ends]
            )
        return pd.DataFrame(table, columns=[*RESULTS, *(f"q{level:g}" for level in quantiles)])

    def predict(
        self,
        x: pd.DataFrame | ArrayLike,
        task: ArrayLike | None = None,
        y_err: ArrayLike | None = None,
        quantiles: Sequence[float] = (),
    ) -> pd.DataFrame:
        """For each row: `mean`, `std` (of a new observation), `std_latent`, and the 95% interval `lower` to `upper`.

        Args:
            x: A DataFrame with the training table's columns. Or numbers: the inputs, then the covariates.
            task: With numbers, each row's task, counted from 0.
            y_err: Known standard deviations. Without them, the training rows' typical error stands in.
            quantiles: Further levels, for the columns `q0.1` and so on.
        """
        results = self.results(self._rows(x, task, y_err), np.atleast_1d(quantiles).tolist())
        return results.set_axis(x.index) if isinstance(x, pd.DataFrame) else results

    def draw(
        self,
        x: pd.DataFrame | ArrayLike,
        count: int,
        seed: int = 0,
        task: ArrayLike | None = None,
        y_err: ArrayLike | None = None,
    ) -> Array:
        """Joint draws (M, count) of new observations. `x`, `task` and `y_err` are as for `predict`."""
        rows = self.with_y_err(self._rows(x, task, y_err))
        draws = np.full((len(rows), count), np.nan)
        draws[rows.complete] = self.sample(rows[rows.complete], count, np.random.default_rng(seed))
        return draws

    def save(self, path: str | Path) -> None:
        """As one file of arrays and JSON, with no pickle, which `kernelgap.load` reads."""
        from kernelgap.methods import storage

        storage.save(self, Path(path))

    def __reduce__(self) -> tuple[Any, ...]:
        """A solver's caches cannot be pickled, and need not be."""
        return (
            self.method.restore,
            (self.training, self.seed, self.state()),
            {"notes": self.notes, "findings": self.findings},
        )

    @cached_property
    def _typical_y_err(self) -> Array:
        """Each task's root mean square. The largest twentieth are capped, lest one wild error widen every interval."""
        train = self.training.rows
        cap = pd.Series(train.y_err).groupby(train.task).quantile(0.95, "lower").to_numpy()
        return np.sqrt(np.bincount(train.task, np.minimum(train.y_err, cap[train.task]) ** 2) / np.bincount(train.task))

    def with_y_err(self, rows: Observations) -> Observations:
        """With the training rows' typical error for each that is unknown."""
        if not (unknown := np.isnan(rows.y_err)).any():
            return rows
        typical = self._typical_y_err[rows.task] if self.training.rows.y_err.any() else 0.0
        return replace(rows, y_err=np.where(unknown, typical, rows.y_err))

    def _rows(self, x: pd.DataFrame | ArrayLike, task: ArrayLike | None, y_err: ArrayLike | None) -> Observations:
        if isinstance(x, pd.DataFrame):
            if task is not None:
                raise KernelgapError("A DataFrame gives each row's task in its own column")
            query = Query.of(Sheet.of(x), self.training, Spelling())
            for note in query.notes:
                warnings.warn(note, stacklevel=3)
            return query.rows if y_err is None else replace(query.rows, y_err=np.full(len(x), y_err, dtype=float))
        dims, tasks = len(self.columns.x), len(self.columns.tasks)
        given, numbers = np.atleast_1d(x), np.asarray(0 if task is None else task)
        if given.dtype.kind not in "biuf" or numbers.dtype.kind not in "iu":
            raise KernelgapError("This takes numbers, or for dates and labels a DataFrame")
        if labelled := [column.name for column in self.columns.described if column.labels]:
            raise KernelgapError(f"{labelled[0]!r} holds labels, so this model takes a DataFrame, not an array")
        given = given[:, None] if given.ndim == 1 else given
        if (
            given.shape[1:] != (len(self.columns.described),)
            or not len(given)
            or not np.isfinite(given[:, :dims]).all()
        ):
            covariates = f", then {len(self.columns.covariates)} covariates" if self.columns.covariates else ""
            raise KernelgapError(f"Predictions need at least one row of {dims} finite inputs{covariates}")
        if (task is None and tasks > 1) or not 0 <= numbers.min() <= numbers.max() < tasks:
            raise KernelgapError(f"Give each row's task, as a number from 0 to {tasks - 1}")
        return Observations.of(given[:, :dims], None, np.nan if y_err is None else y_err, numbers, given[:, dims:])
