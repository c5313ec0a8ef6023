"""What reading any column needs. A column's index holds its rows' numbers in the file."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from kernelgap.errors import DataError
from kernelgap.observations import Array

MISSING = {"", "na", "n/a", "nan", "-nan", "null", "none", "nat", "<na>", "#n/a"}
MISSING |= {"-", "--", ".", "?", "\N{EN DASH}", "\N{EM DASH}"}


def refuse(cells: pd.Series, bad: "pd.Series | Array", name: str, problem: str) -> None:
    """If any cell is bad, raise an error that names the first."""
    if bad.any():
        first = int(np.argmax(bad))
        raise DataError(f"Row {cells.index[first]}, column {name!r}: {str(cells.iloc[first])[:40]!r} {problem}")


def present(cells: pd.Series, missing: Iterable[float | str] = ()) -> pd.Series:
    """Stripped text, with NaN for every way of writing that there is no value."""
    text = cells.astype("str").str.strip()
    return text.mask(text.str.lower().isin([*MISSING, *(str(code).lower() for code in missing)]))
