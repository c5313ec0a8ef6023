"""The step between a record's rows, and the rows that it lacks."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelgap.data.columns import DAY, as_dates
from kernelgap.errors import KernelgapError
from kernelgap.observations import Array

MONTH = 365.2425 / 12  # days
UNITS = {
    "s|secs?|seconds?": 1 / 86_400,
    "mins?|minutes?": 1 / 1440,
    "h|hrs?|hours?": 1 / 24,
    "d|days?": 1.0,
    "w|weeks?": 7.0,
}
MONTHS = {"mo|months?": 1, "q|quarters?": 3, "y|yrs?|years?": 12}


@dataclass(frozen=True)
class Step:
    size: float  # in the input's units, which for dates are days
    months: int = 0  # if it follows the calendar, whose months differ in length

    @staticmethod
    def parse(text: str, dates: bool) -> Step:
        """A number, or for dates a number and a unit such as 15min, 1h, 1d or 1month."""
        found = re.fullmatch(r"(\d*\.?\d+(?:e-?\d+)?)? ?([a-z]*)", text.strip().lower())
        count, unit = (float(found[1] or 1), found[2]) if found else (0.0, "")
        if count > 0 and not dates and not unit:
            return Step(count)
        for pattern, days in UNITS.items():
            if count > 0 and dates and re.fullmatch(pattern, unit):
                return Step(count * days)
        for pattern, months in MONTHS.items():
            if count > 0 and count.is_integer() and dates and re.fullmatch(pattern, unit):
                return Step(count * months * MONTH, int(count) * months)
        expected = "such as 30s, 15min, 1h, 1d, 1w, 1month or 1year" if dates else "in the input's own units"
        raise KernelgapError(f"{text!r} is no step. Give one {expected}")

    @staticmethod
    def usual(series: list[Array], dates: bool) -> Step | None:
        """The step of these series of inputs, if most of their rows keep to one."""
        gaps = np.concatenate([np.diff(np.unique(x)) for x in series])
        if len(gaps) < 2:
            return None
        size = float(np.quantile(gaps, 0.25, method="lower"))
        near = gaps[np.abs(gaps / size - 1) < 0.15]
        size = float(near.mean() if np.ptp(near) < 1e-4 * size else np.median(near))
        if len(near) < len(gaps) / 3 or np.mean(np.abs(gaps / size - np.round(gaps / size)) < 0.15) < 0.8:
            return None
        months = round(size / MONTH)
        if dates and months and abs(size - months * MONTH) < 2 and (np.ptp(near) > 0.4 or months % 12 == 0):
            return Step(months * MONTH, months)
        return Step(round(size * DAY) / DAY if dates else float(f"{size:.12g}"))

    def text(self, dates: bool) -> str:
        if self.months or not dates:
            return f"{self.months}month" if self.months else f"{self.size:.12g}"
        for unit, days in (("d", 1), ("h", 1 / 24), ("min", 1 / 1440)):
            if math.isclose(count := self.size / days, round(count), rel_tol=1e-6):
                return f"{round(count)}{unit}"
        return f"{self.size * 86_400:.6g}s"

    def evened(self, x: Array) -> Array:
        """With every month of one length, if the step follows the calendar."""
        return as_dates(x).to_numpy("datetime64[M]").astype(np.int64) * MONTH if self.months else x

    def after(self, x: Array, counts: Array, like: Array) -> Array:
        """Each x moved on by its count of steps: by months, to the day of the month that the inputs `like` keep to."""
        if not self.months:
            return x + counts * self.size
        month, usual = as_dates(x).to_numpy("datetime64[M]") + counts * self.months, as_dates(like)
        length = pd.DatetimeIndex(month).days_in_month.to_numpy()
        day = length if usual.is_month_end.all() else np.minimum(np.bincount(usual.day).argmax(), length)
        return month.astype("datetime64[D]").astype(np.int64) + day - 1 + x % 1

    def holes(self, x: Array) -> tuple[Array, Array]:
        """Each distinct input but the last, and how many rows are absent after it."""
        distinct = np.unique(x)
        if not self.months:  # a stray row must not shift the grid that the others keep to
            nodes = np.round((distinct - distinct[len(distinct) // 2]) / self.size) * self.size
            origin = np.median(distinct - nodes)
            if np.mean(np.abs(distinct - nodes - origin) < self.size / 100) >= 0.8:
                distinct = np.unique(origin + nodes)
        return distinct[:-1], np.maximum(np.round(np.diff(distinct) / self.size) - 1, 0)

    def absent(self, x: Array) -> Array:
        """The inputs that an unbroken record would also have."""
        before, counts = self.holes(x)
        counts = counts.astype(np.int64)
        within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts) + 1
        return self.after(np.repeat(before, counts), within, x)
