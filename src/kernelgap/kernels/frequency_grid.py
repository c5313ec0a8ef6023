"""The frequencies at which FKL learns a spectrum."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from kernelgap.kernels.periodogram import MAX_FREQUENCIES, periodogram
from kernelgap.observations import Array, Scales, lattice

OVERSAMPLING = 1.5
NODES_FOR_UNEVEN_DATA = 400
NODES_FOR_EACH_OF_SEVERAL_INPUTS = 64
LAG_TABLE_SIZE = 1.5e7
DENSE_ROWS = 800
MARGIN = 8  # nodes, which is several of the latent GP's lengthscales


@dataclass(frozen=True)
class FrequencyGrid:
    """Even nodes from zero up to at most the Nyquist frequency."""

    covered: Array  # (2, D): the range of inputs in which the kernel does not wrap around
    step: Array  # (D,)
    count: int
    kept: Array  # the nodes that enter the kernel
    power: Array | None  # (tasks, count): the periodograms, where there is one input

    @property
    def near_kept(self) -> Array:
        """The nodes on which the latent GP lives. Leaving out the others spares a sparse record most of its cost."""
        return np.flatnonzero(maximum_filter1d(np.isin(np.arange(self.count), self.kept), 2 * MARGIN + 1))

    @staticmethod
    def of(scales: Scales, horizon: float | None, most: int | None) -> FrequencyGrid:
        covered = np.stack(scales.covered(horizon))
        # A grid of spacing d is valid for lags below 1 / (2 d). The longest is from one end of the data to
        # the far horizon.
        step = 0.5 / np.maximum(covered[1] - scales.lower, 2 * scales.span) / OVERSAMPLING
        to_nyquist = max(8, int((0.5 / scales.spacing / step).max() + 1e-6) + 1)
        if scales.dims > 1:
            count = min(to_nyquist, most or NODES_FOR_EACH_OF_SEVERAL_INPUTS)
            return FrequencyGrid(covered, step, count, np.arange(count), None)
        count = min(to_nyquist, MAX_FREQUENCIES)
        power = np.stack(
            [periodogram(one_series.x[:, 0], one_series.y, step[0], count) for one_series in scales.series]
        )
        # Where not every node is affordable, those near the most power stay, and the noise takes the rest.
        nearby = maximum_filter1d(power.mean(0), 13) * (1 + 1 / np.arange(1, count + 1))
        kept = np.sort(np.argsort(-nearby, kind="stable")[: most or _affordable(scales, count)])
        return FrequencyGrid(covered, step, count, kept, power)


def _affordable(scales: Scales, count: int) -> int:
    """On an even grid the kernel is needed at few lags. Elsewhere the cost grows fast with the nodes."""
    longest = max(scales.series, key=len)
    grid = lattice(longest.x[:, 0], min(int(LAG_TABLE_SIZE / count), 40 * len(longest)))
    tabled = grid is not None and (len(longest) <= DENSE_ROWS or (np.diff(grid[1]) == 1).all())
    return count if tabled else NODES_FOR_UNEVEN_DATA
