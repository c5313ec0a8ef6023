"""A column of text as dates."""

import re
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from kernelgap.data.cells import present, refuse
from kernelgap.data.dataset import DAY
from kernelgap.errors import DataError
from kernelgap.observations import Array

_TIME = r"(?:[T ,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}|\d{{4}}[-/]\d\d?|\d{{8}}T\d+.*"
YEAR_LAST = rf"\d\d?[-/.] ?\d\d?[-/.] ?\d{{4}}{_TIME}|\d\d?[-/]\d{{4}}"
SHORT_YEAR = rf"\d\d?[-/.]\d\d?[-/.]\d\d{_TIME}|(?:\d\d?[- ])?{_MONTH}[- ]\d\d{_TIME}"
NAMED_MONTH = (
    rf"(?:[a-z]+,? )?(?:\d\d?(?:st|nd|rd|th|\.)?[- /]?)?{_MONTH}[- /]?(?:\d\d?(?:st|nd|rd|th)?,? )?\d{{4}}{_TIME}"
    rf"|\d{{4}}[- /]{_MONTH}(?:[- /]\d\d?)?{_TIME}"
)
# These are dates too: read as numbers, they would jump at the end of every day, month or year.
COMPACT = r"(1[89]|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?)?"
DOTTED_MONTH = r"(0[1-9]|1[0-2])\.(1[89]|20)\d\d"
ZONED = r":\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d?:?\d*)$"
QUARTER = r"\d{4}[- ]?q[1-4]"
DATE = re.compile("|".join([YEAR_FIRST, YEAR_LAST, SHORT_YEAR, NAMED_MONTH, QUARTER]), re.IGNORECASE)


def looks_like_dates(cells: pd.Series) -> bool:
    if pd.api.types.is_datetime64_any_dtype(cells):
        return True
    text = present(cells.dropna().head(1000)).dropna().str.removesuffix(".0")
    if not len(text):
        return False
    if text.str.fullmatch(COMPACT).all() and text.str.len().nunique() == 1:
        return len(text.iloc[0]) > 6 or text.str[:4].nunique() > 1
    if text.str.fullmatch(DOTTED_MONTH).all() and text.str.startswith("0").any():
        return True
    return 2 * sum(bool(DATE.fullmatch(cell)) for cell in text) > len(text)


def _parse(text: pd.Series, date_format: str) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(text, format=date_format, utc=True, errors="coerce")


def _year_last(text: pd.Series, name: str) -> pd.Series:
    """03/04/2020 is read both ways, and the rest of its column must rule one out."""
    parts = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})"
    iso = (
        text.str.replace(parts, order, regex=True).str.replace(r"^(\d\d?)[-/](\d{4})$", r"\2-\1", regex=True)
        for order in (r"\3-\2-\1", r"\3-\1-\2")
    )
    best, other = sorted(map(_year_first, iso), key=lambda dates: dates.isna().sum())
    if best.isna().sum() == other.isna().sum() and not best.equals(other):
        cell = text[best.ne(other) & text.notna()].iloc[0]
        mark = re.findall(r"[-/.]", cell)[0]
        time = " %H:%M:%S"[: 3 * (cell.count(":") + 1)] if ":" in cell else ""
        refuse(
            text,
            text == cell,
            name,
            "could have the day or the month first. Give "
            f"\"dataset.date_format='%d{mark}%m{mark}%Y{time}'\" or the like",
        )
    return best


def _year_first(text: pd.Series) -> pd.Series:
    dates = _parse(text, "ISO8601")
    # pandas takes a 13th month for a day, so only rows whose date stands as written get its freer parser.
    if (left := dates.isna() & text.notna()).any():
        day = text[left].str.extract(r"^(\d{4}[-/.]\d\d?[-/.]\d\d?)")[0].str.replace("[/.]", "-", regex=True)
        left &= _parse(day, "%Y-%m-%d").notna().reindex(text.index, fill_value=False)
        dates[left] = _parse(text[left], "mixed")
    return dates


def read_dates(cells: pd.Series, name: str, date_format: str | None, missing: Iterable[float | str] = ()) -> Array:
    """Days since 1970 in UTC. A time without a zone is taken as it stands."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        dates = pd.to_datetime(cells, utc=True)
    else:
        text = present(cells, missing)
        if date_format is None:
            dates = _guess_dates(_spelled_out(text), name)
        else:
            try:
                dates = _parse(text, date_format)
            except (ValueError, re.error) as error:
                raise DataError(f"dataset.date_format={date_format} cannot be used: {error}") from None
            years = dates.dt.year
            if "%y" in date_format and years.max() > 2060 and years.min() < 1975:
                refuse(
                    cells,
                    years > 2060,
                    name,
                    "has a two-digit year that would be read a century late. Save the file with whole years",
                )
        refuse(
            cells,
            dates.isna() & text.notna(),
            name,
            f"does not match dataset.date_format={date_format}"
            if date_format
            else "is not a date like the rest of its column. dataset.date_format names a spelling",
        )
    microseconds = dates.dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.where(np.isnat(microseconds), np.nan, microseconds.astype(np.int64) / DAY)


def _spelled_out(text: pd.Series) -> pd.Series:
    """Dates that look like numbers, with their separators put in."""
    text = text.str.removesuffix(".0").str.replace(r"^(\d\d)\.(\d{4})$", r"\2-\1", regex=True)
    text = text.str.replace(r"^(\d{4})(\d\d)$", r"\1-\2", regex=True)
    compact = text.str.fullmatch(r"\d{8}(?:\d\d){0,3}")
    digits = text[compact].str.ljust(14, "0")
    return text.mask(compact, digits.str[:8] + "T" + digits.str[8:])


def has_zones(cells: pd.Series) -> bool:
    return bool(present(cells.dropna().head(20)).str.contains(ZONED).any())


def _guess_dates(text: pd.Series, name: str) -> pd.Series:
    def spelled(pattern: str) -> pd.Series:
        return text.str.fullmatch(f"(?:{pattern})", case=False)

    refuse(
        text,
        spelled(SHORT_YEAR),
        name,
        "has a two-digit year. Name its spelling, as in \"dataset.date_format='%d/%m/%y'\"",
    )
    zoned = text.str.contains(ZONED)
    if zoned.any():  # pandas would read UTC+2 as POSIX does, two hours behind
        text = text.str.replace(r" ?(?:UTC|GMT)([-+])(\d)((?::\d\d)?)$", r"\g<1>0\2\3", regex=True)
        text = text.str.replace(r" ?(?:UTC|GMT)([-+])", r"\1", regex=True)
        refuse(text, ~zoned & text.notna(), name, "has no time zone, where other rows have one")
    dates = _year_first(text.where(spelled(YEAR_FIRST + r"|\d{4}")))
    if (rows := spelled(YEAR_LAST)).any():
        dates[rows] = _year_last(text[rows], name)
    if (rows := spelled(f"{NAMED_MONTH}|{QUARTER}")).any():
        dates[rows] = _parse(text[rows].str.replace(r"[- ]([qQ]\d)$", r"\1", regex=True), "mixed")
    return dates
