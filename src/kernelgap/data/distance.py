"""How far a row is from the training data."""

import numpy as np
import pandas as pd
import torch

from kernelgap.data.columns import Columns
from kernelgap.data.geography import continuous_inputs
from kernelgap.kernels.sphere import RADIUS, in_space
from kernelgap.observations import Array, Observations


def coordinates(x: Array, train: Array, columns: Columns) -> Array:
    """In which distances are straight lines."""
    places = in_space(torch.tensor(x[:, columns.geographic])).numpy() if columns.geographic else x
    if columns.is_series or columns.is_map:
        return places
    parts = []
    if columns.geographic:
        parts.append(places / (np.linalg.norm(in_space(torch.tensor(train[:, columns.geographic])).std(0)) or 1.0))
    for dim, (column, values, seen) in enumerate(zip(columns.described, x.T, train.T, strict=False)):
        if dim in columns.geographic:
            continue
        if column.labels:  # two labels are one standard deviation apart
            parts.append(np.equal.outer(np.minimum(values, len(column.labels)), range(len(column.labels) + 1)) / 2**0.5)
        else:
            parts.append(values[:, None] / (seen.std() or 1.0))
    return np.hstack(parts)


def along_the_ground(straight: Array, columns: Columns) -> Array:
    """On a map of the sphere, the arc of a chord."""
    if not (columns.geographic and columns.is_map):
        return straight
    return 2 * RADIUS * np.arcsin(np.minimum(straight / RADIUS / 2, 1))


def distances(train: Observations, rows: Observations, columns: Columns) -> Array:
    """To the task's nearest training row, over the inputs.

    It is in the data's units for one input or a map (km for a geographic one), and otherwise in standard deviations.
    """
    seen, asked = (coordinates(side.x, train.x, columns) for side in (train, rows))
    out, by_task = np.empty(len(rows)), train.rows_by_task()
    for task, at in rows.rows_by_task().items():
        if seen.shape[1] == 1:
            line, x = np.r_[-np.inf, seen[by_task[task], 0], np.inf], asked[at, 0]
            after = np.searchsorted(line, x)
            out[at] = np.minimum(line[after] - x, x - line[after - 1])
        else:
            from scipy.spatial import KDTree

            out[at] = KDTree(seen[by_task[task]]).query(asked[at])[0]
    return along_the_ground(out, columns)


def outside(train: Observations, rows: Observations, columns: Columns) -> Array:
    """Which rows lie outside the box of their task's training inputs."""
    seen, x = (continuous_inputs(side.x, train.x, columns) for side in (train, rows))
    by_task = pd.DataFrame(seen).groupby(train.task)
    return ((x < by_task.min().to_numpy()[rows.task]) | (x > by_task.max().to_numpy()[rows.task])).any(1)


def has_new_label(train: Observations, rows: Observations, columns: Columns) -> Array:
    """No distance says how unlike the others such a row is."""
    labelled = [dim for dim, column in enumerate(columns.described) if column.labels]
    asked, seen = (np.hstack([side.x, side.z]) for side in (rows, train))
    new = [~np.isin(asked[:, dim], seen[:, dim]) & ~np.isnan(asked[:, dim]) for dim in labelled]
    return np.any([np.zeros(len(rows), bool), *new], axis=0)
