"""Rows that an export repeated."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from kernelgap.observations import Array, Observations


def copies_among(rows: Observations, cells: Callable[[Array], pd.DataFrame] | None = None) -> Array:
    """The rows that repeat an earlier one, in their `cells` too. None do where true replicates differ in y.

    A copy would tell a fit that there is no noise.
    """
    copies = np.zeros(len(rows), bool)
    if (np.diff(rows.x[:, 0]) > 0).all():
        return copies
    inputs = pd.DataFrame(rows.x).assign(task=rows.task)
    if not len(at := np.flatnonzero(inputs.duplicated(keep=False))):
        return copies
    inputs = inputs.iloc[at]
    if (inputs.duplicated() != inputs.assign(y=rows.y[at]).duplicated()).any():
        return copies
    copies[at] = (inputs if cells is None else cells(at)).duplicated()
    return copies
