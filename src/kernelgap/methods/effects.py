"""What each column does to the predictions."""

from dataclasses import replace

import numpy as np

from kernelgap.methods.base import Fitted
from kernelgap.observations import Array, Observations

ROWS = 120


def with_column(rows: Observations, dim: int, values: Array) -> Observations:
    """`dim` counts through the inputs, then the covariates."""
    table = np.hstack([rows.x, rows.z])
    table[:, dim] = values
    return replace(rows, x=table[:, : rows.x.shape[1]], z=table[:, rows.x.shape[1] :])


def some_rows(fitted: Fitted, count: int) -> Observations:
    rows = fitted.training.rows
    return rows[np.random.default_rng(0).permutation(len(rows))[:count]]


def means_at(fitted: Fitted, rows: Observations) -> Array:
    return np.concatenate([distribution.mean for _, distribution in fitted.distributions(rows)])


def relevance(fitted: Fitted, dims: list[int]) -> Array:
    """For each of these columns, half the mean squared change in a prediction when it takes another row's value.

    That is the variance which it takes part in, alone or with others: Sobol's total effect.
    """
    rows = some_rows(fitted, ROWS)
    table = np.hstack([rows.x, rows.z])
    changed = [with_column(rows, dim, np.roll(table[:, dim], 1)) for dim in dims]
    means = means_at(fitted, Observations.joined([rows, *changed])).reshape(-1, len(rows))
    return np.mean((means[1:] - means[0]) ** 2, axis=1) / 2
