"""An even grid over the inputs."""

import math

import numpy as np

from kernelgap.data.geography import continuous_inputs
from kernelgap.data.sheet import MAX_ROWS
from kernelgap.data.training import Training
from kernelgap.errors import KernelgapError
from kernelgap.observations import Observations


def grid_over(training: Training, count: int, tasks: int) -> Observations:
    """For the first tasks: `count` values of each input across the data, or its labels. The last runs fastest."""
    columns, x = (
        training.columns,
        continuous_inputs(np.vstack([training.rows.x, training.reach.x]), training.rows.x, training.columns),
    )
    described = columns.described[: len(columns.x)]
    size = tasks * math.prod(len(column.labels) or count for column in described)
    if count < 2 or size > MAX_ROWS:
        raise KernelgapError(f"A grid needs at least 2 points a side, and at most {MAX_ROWS:,} in all, not {size:,}")
    axes = [
        np.arange(len(column.labels)) if column.labels else np.linspace(values.min(), values.max(), count)
        for column, values in zip(described, x.T, strict=True)
    ]
    task, *inputs = (axis.ravel() for axis in np.meshgrid(np.arange(tasks), *axes, indexing="ij"))
    unknown = np.full((size, len(columns.covariates)), np.nan)
    return Observations.of(np.column_stack(inputs), None, np.nan if columns.y_err else 0.0, task, unknown)
