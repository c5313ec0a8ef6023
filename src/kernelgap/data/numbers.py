"""A column of text as numbers."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from kernelgap.data.cells import present, refuse
from kernelgap.observations import Array

MINUS = "\N{MINUS SIGN}"
GROUPING = "'\N{RIGHT SINGLE QUOTATION MARK} \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
NUMBER = rf"[-+{MINUS}]?(?:\d[\d.,]*(?:[{GROUPING}]\d{{3}}[\d.,]*)*|[.,]\d+)(?:[eEdD][-+]?\d+)?"


def _grouping(decimal: str) -> str:
    return f"[{',' if decimal == '.' else '.'}{GROUPING}]"


def _written_with(text: pd.Series, decimal: str) -> pd.Series:
    """Which cells are empty, or numbers with this decimal mark. Digits may be grouped in threes."""
    mark, whole = re.escape(decimal), rf"(?:\d+|[1-9]\d{{0,2}}(?:{_grouping(decimal)}\d{{3}})+)"
    number = rf"[-+{MINUS}]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eEdD][-+]?\d+)?"
    return text.isna() | text.str.fullmatch(number.replace(r"\d", "[0-9]"))  # not the digits of other scripts


def settled_decimal(text: pd.Series) -> str | None:
    """The decimal mark, if some of these cells allow only it and none allow only the other."""
    point, comma = _written_with(text, "."), _written_with(text, ",")
    only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if only_point == only_comma else "." if only_point else ","


def _decimal_of(text: pd.Series, name: str, assumed: str | None) -> str:
    point, comma = _written_with(text, "."), _written_with(text, ",")
    refuse(text, text.str.fullmatch(r"[-+]?inf(inity)?", case=False), name, "is infinite")
    refuse(
        text,
        ~point & ~comma,
        name,
        "is not a number. dataset.missing lists codes for no value, dataset.date_format reads dates, and "
        "dataset.categories labels",
    )
    if point.all() and comma.all():
        if assumed is None:
            refuse(
                text,
                text.str.contains("[.,]"),
                name,
                "could have a decimal mark or a thousands separator. "
                "Give dataset.decimal=point or dataset.decimal=comma",
            )
        return assumed or "."
    mark, fits = (".", point) if point.sum() >= comma.sum() else (",", comma)
    refuse(text, ~fits, name, "has another decimal mark than the rest of its column")
    return mark


def read_numbers(cells: pd.Series, name: str, decimal: str | None, missing: Sequence[float | str] = ()) -> Array:
    """`decimal` is the mark to assume where this column's cells allow both, as in 1,234."""
    numbers = cells
    if not pd.api.types.is_numeric_dtype(cells):
        text = present(cells, missing)
        text = text.str.replace(_grouping(_decimal_of(text, name, decimal)), "", regex=True)
        text = text.str.replace(MINUS, "-").str.replace(",", ".").str.replace("[dD]", "e", regex=True)
        numbers = text.astype("float64[pyarrow]")
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    refuse(cells, np.isinf(values), name, "is infinite")
    return np.where(among(values, missing), np.nan, values)


def among(values: Array, codes: Iterable[float | str]) -> Array:
    """Which values are one of the codes, also after a trip through single precision."""
    numbers = np.array([code for code in codes if not isinstance(code, str)], dtype=float)
    with np.errstate(over="ignore"):
        return np.isin(values, [*numbers, *numbers.astype(np.float32)])
