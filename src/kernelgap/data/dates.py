"""A column of text as dates."""

import re
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from kernelgap.data.cells import as_text, present, refuse, refuse_merged
from kernelgap.data.columns import DAY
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
_YEAR = r"(1[5-9]|2[0-3])\d\d"
COMPACT = rf"{_YEAR}(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){{0,2}})?)?"
DOTTED_MONTH = rf"(0[1-9]|1[0-2])\.{_YEAR}"
DAY_AND_MONTH = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})"
ZONED = r":\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d?:?\d*)$"
QUARTER = r"\d{4}[- ]?q[1-4]"
DATE = re.compile("|".join([YEAR_FIRST, YEAR_LAST, SHORT_YEAR, NAMED_MONTH, QUARTER]), re.IGNORECASE)


def looks_like_dates(cells: pd.Series) -> bool:
    if pd.api.types.is_datetime64_any_dtype(cells) or isinstance(cells.dtype, pd.PeriodDtype):
        return True
    text = present(cells.dropna().head(1000)).dropna().str.removesuffix(".0")
    if not len(text):
        return False
    compact = text[text.str.fullmatch(COMPACT)]
    if compact.str.len().nunique() == 1:
        if len(compact.iloc[0]) > 6:  # one mistyped date is an error, and does not turn the rest into numbers
            return len(compact) > 0.9 * len(text)
        return len(compact) == len(text) and text.str[:4].nunique() > 1
    if text.str.fullmatch(DOTTED_MONTH).all() and text.str.startswith("0").any():
        return True
    return 2 * sum(bool(DATE.fullmatch(cell)) for cell in text) > len(text)


def _parse(text: pd.Series, date_format: str) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(text, format=date_format, utc=True, errors="coerce")


def has_day_first(cells: pd.Series, date_format: str | None = None) -> bool | None:
    """What a format says of dates such as 03/04/2020, or else what the numbers above 12 among them say."""
    if date_format and (order := re.match(r"%-?([dm])\W*%-?[dm]", date_format)):
        return order[1] == "d"
    if pd.api.types.is_datetime64_any_dtype(cells):
        return None
    text, past_twelve = present(cells), r"(?:1[3-9]|[23]\d)"
    first = text.str.match(rf"{past_twelve}[-/.] ?\d\d?[-/.] ?\d{{4}}").sum()
    second = text.str.match(rf"\d\d?[-/.] ?{past_twelve}[-/.] ?\d{{4}}").sum()
    return bool(first >= second) if first or second else None


def _year_last(text: pd.Series, name: str, day_first: bool | None) -> pd.Series:
    def read(order: str) -> pd.Series:
        iso = text.str.replace(DAY_AND_MONTH, order, regex=True)
        return _year_first(iso.str.replace(r"^(\d\d?)[-/](\d{4})$", r"\2-\1", regex=True))

    day_first = has_day_first(text) if day_first is None else day_first
    dates = read(r"\3-\2-\1" if day_first else r"\3-\1-\2")
    if day_first is None and (ambiguous := dates.notna() & dates.ne(read(r"\3-\2-\1"))).any():
        cell = text[ambiguous].iloc[0]
        mark = re.findall(r"[-/.]", cell)[0]
        time = " %H:%M:%S"[: 3 * (cell.count(":") + 1)] if ":" in cell else ""
        example = f"\"dataset.date_format='%d{mark}%m{mark}%Y{time}'\""
        refuse(text, ambiguous, name, f"could have the day or the month first. Give {example} or the like")
    return dates


def _year_first(text: pd.Series) -> pd.Series:
    dates = _parse(text, "ISO8601")
    # pandas takes a 13th month for a day, so only rows whose date stands as written get its freer parser.
    if (left := dates.isna() & text.notna()).any():
        day = text[left].str.extract(r"^(\d{4}[-/.]\d\d?[-/.]\d\d?)")[0].str.replace("[/.]", "-", regex=True)
        left &= _parse(day, "%Y-%m-%d").notna().reindex(text.index, fill_value=False)
        dates[left] = _parse(text[left], "mixed")
    return dates


def _formatted(text: pd.Series, name: str, date_format: str) -> pd.Series:
    try:
        dates = _parse(text, date_format)
    except (ValueError, re.error) as error:
        raise DataError(f"dataset.date_format={date_format} cannot be used: {error}") from None
    years = dates.dt.year
    if "%y" in date_format and years.max() > 2060 and years.min() < 1975:
        problem = "has a two-digit year that would be read a century late. Save the file with whole years"
        refuse(text, years > 2060, name, problem)
    return dates


def read_dates(
    cells: pd.Series,
    name: str,
    date_format: str | None,
    missing: Iterable[float | str] = (),
    day_first: bool | None = None,
    strict: bool = True,
) -> Array:
    """Days since 1970 in UTC. A time without a zone is taken as it stands.

    Unless `strict`, a column that `date_format` does not fit may be in any usual spelling.
    """
    if pd.api.types.is_datetime64_any_dtype(cells):
        dates = pd.to_datetime(cells, utc=True)
    else:
        text = present(as_text(cells), missing)
        dates = _formatted(text, name, date_format) if date_format else None
        problem = f"does not match dataset.date_format={date_format}"
        if dates is None or (not strict and dates.count() < text.count()):
            dates = _guess_dates(_spelled_out(text), name, day_first)
            order = {True: " with the day first", False: " with the month first", None: " like the rest of its column"}
            problem = f"is not a date{order[day_first]}. dataset.date_format names a spelling"
        refuse(cells, dates.isna() & text.notna(), name, problem)
    microseconds = dates.dt.tz_localize(None).to_numpy("datetime64[us]")
    days = np.where(np.isnat(microseconds), np.nan, microseconds.astype(np.int64) / DAY)
    refuse_merged(cells, dates, days, name)
    return days


def _spelled_out(text: pd.Series) -> pd.Series:
    """Dates that look like numbers, with their separators put in."""
    text = text.str.removesuffix(".0").str.replace(r"^(\d\d)\.(\d{4})$", r"\2-\1", regex=True)
    text = text.str.replace(r"^(\d{4})(\d\d)$", r"\1-\2", regex=True)
    compact = text.str.fullmatch(r"\d{8}(?:\d\d){0,3}")
    digits = text[compact].str.ljust(14, "0")
    return text.mask(compact, digits.str[:8] + "T" + digits.str[8:])


def has_zones(cells: pd.Series) -> bool:
    return bool(present(cells.dropna().head(20)).str.contains(ZONED).any())


def _guess_dates(text: pd.Series, name: str, day_first: bool | None) -> pd.Series:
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
        dates[rows] = _year_last(text[rows], name, day_first)
    if (rows := spelled(f"{NAMED_MONTH}|{QUARTER}")).any():
        dates[rows] = _parse(text[rows].str.replace(r"[- ]([qQ]\d)$", r"\1", regex=True), "mixed")
    return dates
