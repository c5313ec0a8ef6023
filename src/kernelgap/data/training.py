"""All that a method may see."""

from dataclasses import dataclass, replace

import numpy as np

from kernelgap.data.columns import Columns
from kernelgap.kernels import Kernel
from kernelgap.observations import Array, Observations

MOST_ELONGATED = 10


@dataclass(frozen=True)
class Truth:
    """The zero-mean GP that drew a synthetic dataset.

    >>> gap().truth
    Truth(kernel=Matern(nu=0.5, lengthscale=100.0, variance=1.0), noise_std=0.01)
    """

    kernel: Kernel
    noise_std: float


@dataclass(frozen=True, eq=False)
class Training:
    """The training rows, and what is known of the rest without their targets.

    >>> len(data.training.rows), data.training.columns.x
    (48, ('day',))
    """

    rows: Observations
    columns: Columns
    reach: Observations  # two for each task: the least and the greatest value of every input, in any split
    truth: Truth | None = None

    @property
    def is_spatial(self) -> bool:
        """Whether there are two inputs that are likely to share their units."""
        return self.columns.is_map and (bool(self.columns.geographic) or share_units(self.rows.x))

    def thinned(self, most: int, seed: int) -> Training:
        """About so many rows at random, and one of every task."""
        firsts = np.unique(self.rows.task, return_index=True)[1]
        some = np.random.default_rng(seed).permutation(len(self.rows))[:most]
        return replace(self, rows=self.rows[np.union1d(firsts, some)])

    def given(self, rows: Observations) -> Training:
        """With further rows, which replace those at their inputs."""
        old, new = (np.column_stack([side.task, side.x]) for side in (self.rows, rows))
        keys = np.unique(np.vstack([old, new]), axis=0, return_inverse=True)[1]
        kept = self.rows[~np.isin(keys[: len(old)], keys[len(old) :])] + rows
        return replace(self, rows=kept, reach=extremes(self.reach + rows))


def share_units(x: Array) -> bool:
    """As two inputs are likely to, whose spans are alike."""
    spans = np.ptp(x, axis=0)
    return len(spans) == 2 and 0 < spans.max() < MOST_ELONGATED * spans.min()


def extremes(rows: Observations) -> Observations:
    tasks, order = np.unique(rows.task), np.argsort(rows.task, kind="stable")
    starts = np.searchsorted(rows.task[order], tasks)
    x, z = (
        np.vstack([pick.reduceat(columns[order], starts) for pick in (np.fmin, np.fmax)])
        for columns in (rows.x, rows.z)
    )
    return Observations.of(x, None, 0.0, np.tile(tasks, 2), z)
