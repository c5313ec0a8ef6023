"""What reading any column needs. A column's index holds its rows' numbers in the file."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from kernelgap.errors import DataError
from kernelgap.observations import Array

MISSING = {"", "na", "n/a", "nan", "-nan", "null", "none", "nat", "<na>", "#n/a"}
MISSING |= {"-", "--", ".", "?", "\N{EN DASH}", "\N{EM DASH}"}


class RowError(DataError):
    """A fault in one row, whose number lets the caller say more."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def refuse(cells: pd.Series, bad: pd.Series | Array, name: str, problem: str) -> None:
    """If any cell is bad, raise an error that names the first."""
    if bad.any():
        first = int(np.argmax(bad))
        row = cells.index[first]
        raise RowError(f"Row {row}, column {name!r}: {str(cells.iloc[first])[:40]!r} {problem}", row)


def refuse_merged(cells: pd.Series, exact: pd.Series, floats: Array, name: str) -> None:
    """Inputs that differ must still differ as floats."""
    merged = pd.Series(floats).duplicated().to_numpy() & ~np.isnan(floats)
    if merged.any():
        problem = "is too close to another row's to be told apart from it. Give the time since the first row instead"
        refuse(cells, merged & ~exact.duplicated().to_numpy(), name, problem)


def as_text(cells: pd.Series) -> pd.Series:
    """Whole numbers have no ".0", which a missing value in their column would otherwise give them."""
    text = cells.astype("str").str.replace("\N{NO-BREAK SPACE}", " ").str.strip()
    return text if cells.dtype == "str" else text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def present(cells: pd.Series, missing: Iterable[float | str] = ()) -> pd.Series:
    """Stripped text, with NaN for every way of writing that there is no value."""
    text = cells.astype("str").str.strip()
    return text.mask(text.str.lower().isin([*MISSING, *(str(code).lower() for code in missing)]))
