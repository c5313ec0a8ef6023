"""How far a row is from the training data."""

import numpy as np

from kernelgap.data.columns import Columns
from kernelgap.observations import Array, Observations


def _coordinates(x: Array, train: Array, columns: Columns) -> Array:
    if columns.is_series or columns.is_map:
        return x
    parts = []
    for column, values, seen in zip(columns.described, x.T, train.T, strict=False):
        if column.labels:  # two labels are one standard deviation apart
            parts.append(np.equal.outer(np.minimum(values, len(column.labels)), range(len(column.labels) + 1)) / 2**0.5)
        else:
            parts.append(values[:, None] / (seen.std() or 1.0))
    return np.hstack(parts)


def distances(train: Observations, rows: Observations, columns: Columns) -> Array:
    """To the task's nearest training row, over the inputs.

    It is in the data's units for one input or a map, and otherwise in standard deviations.
    """
    seen, asked = (_coordinates(side.x, train.x, columns) for side in (train, rows))
    out, by_task = np.empty(len(rows)), train.rows_by_task()
    for task, at in rows.rows_by_task().items():
        if seen.shape[1] == 1:
            line, x = np.r_[-np.inf, seen[by_task[task], 0], np.inf], asked[at, 0]
            after = np.searchsorted(line, x)
            out[at] = np.minimum(line[after] - x, x - line[after - 1])
        else:
            from scipy.spatial import KDTree

            out[at] = KDTree(seen[by_task[task]]).query(asked[at])[0]
    return out
