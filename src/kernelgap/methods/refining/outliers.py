"""Which rows the rest contradict."""

import numpy as np
import pandas as pd
from scipy import special
from scipy.ndimage import maximum_filter1d, median_filter

from kernelgap.observations import Array, Observations

FALSE_ALARMS = 0.005  # for a whole table of normal errors
FEWEST_ROWS = 8
MOST_OUTLYING = 0.15
WILD_RANGES = 10.0
WINDOW = 7  # rows; a running median ignores a run of up to three, and keeps a step


def untied_rows(y: Array) -> Array:
    """Without a value that many rows share, such as the zero of dry days. It says nothing of the others' spread."""
    values, counts = np.unique(y, return_counts=True)
    return y != values[counts.argmax()] if counts.max() > 0.3 * len(y) else np.ones(len(y), bool)


def far_out(rows: Observations) -> Array:
    """Rows so far from all others that they would spoil even a first fit."""
    usual = pd.Series(rows.y).where(untied := untied_rows(rows.y)).groupby(rows.task)
    low, high, count = (
        of_task.to_numpy()[rows.task] for of_task in (usual.quantile(0.15), usual.quantile(0.85), usual.count())
    )
    beyond = np.maximum(rows.y - high, low - rows.y) > WILD_RANGES * (high - low)
    return beyond & (high > low) & (count >= FEWEST_ROWS) & untied


def wild(rows: Observations, outliers: Array) -> Array:
    """Outliers that lie further outside the other rows' range than that range is wide: faults, and not holidays."""
    kept = pd.Series(rows.y).mask(outliers).groupby(rows.task)
    low, high = kept.min().to_numpy()[rows.task], kept.max().to_numpy()[rows.task]
    return outliers & (np.maximum(rows.y - high, low - rows.y) > high - low)


def contradicted(rows: Observations, errors: Array, std: Array, is_series: bool) -> Array:
    """From each row's error, and its predicted spread, when it was left out of the fit."""
    z, untied = np.abs(errors) / std, untied_rows(rows.y)
    if untied.sum() < FEWEST_ROWS:
        return np.zeros(len(rows), bool)
    # Outliers inflate a fit's noise, so the errors are judged by their own usual size.
    usual = max(*(np.quantile(z[untied], [0.5, 0.85]) / special.ndtri([0.75, 0.925])), 0.3)
    limit = usual * max(4.0, -special.stdtrit(0.5 * untied.sum(), FALSE_ALARMS / 2 / len(rows)))
    found = (z > limit) & (np.bincount(rows.task)[rows.task] >= 4)
    if not untied.all():  # a downpour is no more of a surprise than that it rains at all
        found &= far_out(rows)
    if is_series and found.any():
        order = np.concatenate(list(rows.rows_by_task().values()))
        y, task = rows.y[order], rows.task[order]
        stands_out = np.abs(y - median_filter(y, WINDOW, mode="mirror")) > 2.5 * usual * std[order]
        worst_nearby = z[order] > 0.75 * maximum_filter1d(z[order], 5)  # an outlier misleads its neighbours too
        at_an_end = (np.diff(task, prepend=-1) != 0) | (np.diff(task, append=-1) != 0)  # where a step may be starting
        found[order] &= stands_out & worst_nearby & (~at_an_end | (z[order] > 2 * limit))
    leaves_enough = np.bincount(rows.task, found)[rows.task] < 0.3 * np.bincount(rows.task)[rows.task]
    return found & leaves_enough & (found.mean() <= MOST_OUTLYING)
