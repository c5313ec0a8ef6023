"""What in a table each kind of holdout cuts along."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from kernelgap.data.columns import Columns
from kernelgap.data.dataset import OOD, TRAIN
from kernelgap.data.geography import continuous_inputs
from kernelgap.data.holdout import Holdout
from kernelgap.data.table import Column, Table
from kernelgap.data.training import share_units
from kernelgap.errors import DataError, SettingError
from kernelgap.kernels.sphere import in_space
from kernelgap.observations import Array, Observations


def orderable(rows: Observations, columns: Columns) -> list[int]:
    """The inputs that "thirds" can cut along: those of numbers that vary."""
    return [dim for dim, name in enumerate(columns.x) if name not in columns.categories and np.ptp(rows.x[:, dim])]


def _axis_to_cut(holdout: Holdout, table: Table, inputs: Sequence[Column], rows: Observations, columns: Columns) -> int:
    """By default the first input that is no category."""
    if holdout.holdout_by is not None:
        if (place := table.place(holdout.holdout_by)) not in (places := list(map(table.place, inputs))):
            raise SettingError(f"holdout_by must be one of the inputs. Choose from: {', '.join(columns.x)}")
        return places.index(place)
    if holdout.holdout == "thirds":
        if len(numeric := orderable(rows, columns)) <= (holdout.fold or 0):
            raise DataError(f"holdout=thirds has a fold for each numeric input, and there are {len(numeric)}")
        return numeric[holdout.fold or 0]
    return next((dim for dim, name in enumerate(columns.x) if name not in columns.categories), 0)


def _region_of(rows: Observations, columns: Columns) -> Array:
    """The coordinates that blocks are compact in: the place if there is one, and else the inputs that are numbers."""
    dims = list(columns.geographic) or [dim for dim, name in enumerate(columns.x) if name not in columns.categories]
    if not dims:
        raise SettingError("holdout=blocks needs an input of numbers. dataset.holdout=groups cuts by labels")
    x = rows.x[:, dims]
    if columns.geographic:
        return in_space(torch.tensor(x)).numpy()
    return x if share_units(x) else x / np.where(x.std(0) > 0, x.std(0), 1)


def _all_trained_on(values: pd.MultiIndex, split: Array) -> bool:
    return bool(values[split == OOD].isin(values[split == TRAIN]).all())


def cut(
    holdout: Holdout,
    table: Table,
    used: Array,
    inputs: Sequence[Column],
    rows: Observations,
    columns: Columns,
    seed: int,
) -> tuple[Array, list[str]]:
    """The split of each of the `rows`, which are those of the table that are `used`, and any note on it."""
    if holdout.holdout == "groups" and holdout.holdout_by is not None:
        groups = pd.factorize(table.labels(holdout.holdout_by, used)[used], sort=True)[0]
        return holdout.cut(rows, groups, False, seed), []
    if holdout.holdout == "blocks" or (holdout.holdout == "gaps" and not columns.is_series):
        return holdout.cut(rows, _region_of(rows, columns), False, seed), []
    dim = _axis_to_cut(holdout, table, inputs, rows, columns)
    along = continuous_inputs(rows.x, rows.x, columns)[:, dim]
    split = holdout.cut(rows, along, columns.dates[dim], seed)
    if holdout.holdout == "thirds" and _all_trained_on(pd.MultiIndex.from_arrays([rows.task, along]), split):
        why = "each of its values is trained on too, and the table's order chose the rows"
        return split, [f"the middle third of {columns.x[dim]!r} is no gap: {why}"]
    return split, []
