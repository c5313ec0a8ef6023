"""Numbers such as -9999 that stand for no value, though the user has not said so."""

import re

import numpy as np

from kernelgap.errors import DataError
from kernelgap.observations import Array

SURE = re.compile(
    r"""
      -?[5-9]?([5-9])\1{3,}\d?(\.\1+)?   # 9999, -8888, -99998, 9999.9
    | -?9{3,}\.9+ | -?99\.99+            # 999.9, -99.99
    | -[5-9]?([7-9])\3\3(\.\d+)?         # -999, -6999, -999.25
    | -99\.9 | -9\.99+
    | -3276[78] | 32767 | 65535 | -?214748364[78]          # the limits of integer types
    | -?(1e\+(20|3[0-8]) | 9\.969\d*e\+36 | 3\.40\d*e\+38)  # the fill values of NetCDF and its like
    """,
    re.VERBOSE,
)
# These are data more often, so they must repeat or lie further out.
LIKELY = re.compile(r"-?(99|999|99\.9|9\.99+|888)|-9(\.9)?|-[1-9]00+")
REPEATS = 3
EXTREMES = 4  # a column has few codes, and they are its least or greatest values
MOST_LEVELS = 10  # an input with so few values repeats them, and takes round ones, by design


def _spread(values: Array) -> float:
    return float(np.ptp(np.quantile(values, [0.01, 0.99])))


def _distance(code: float, rest: Array) -> float:
    return max(rest.min() - code, code - rest.max())


def find_codes(values: Array, name: str, target: bool) -> list[float]:
    """The values that are spelled like a code and lie far outside the rest of their column."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    extremes = {distinct[at]: counts[at] for at in range(-EXTREMES, EXTREMES) if -len(distinct) <= at < len(distinct)}
    spelled = {value: f"{value:.15g}" if 1e7 <= abs(value) < 1e15 else f"{value:.7g}" for value in extremes}
    measured = target or len(distinct) > MOST_LEVELS
    sure = [value for value in extremes if SURE.fullmatch(spelled[value])]
    likely = [value for value in extremes if measured and LIKELY.fullmatch(spelled[value])]
    if not len(rest := distinct[~np.isin(distinct, sure + likely)]):
        return []

    def is_code(value: float) -> bool:
        distance, repeats = _distance(value, rest), extremes[value] >= REPEATS
        if distance < abs(value) / 20:  # a pressure of 999.9 lies just below 1,005
            return False
        if len(rest) < 5:  # too few to have a spread
            return value < -90 < rest.min() and (value in sure or repeats)
        if (target and value in sure) or (measured and repeats):
            return distance > _spread(rest) / 4 or value < -90 < 0 <= rest.min()
        return distance > _spread(rest) * (1 if value < 0 or value in sure else 5)

    codes = sorted(float(spelled[value]) for value in {*sure, *likely} if is_code(value))
    if target and len(rest) > MOST_LEVELS:
        for value, others in ((rest[0], rest[1:]), (rest[-1], rest[:-1])):
            if value and extremes.get(value, 0) >= REPEATS and _distance(value, others) > 3 * np.ptp(others):
                raise DataError(
                    f"Column {name!r} holds {spelled[value]} in {extremes[value]:,} rows, far from its other values. "
                    f"Give dataset.missing={spelled[value]} if it stands for no value, "
                    f"or dataset.not_missing={spelled[value]} if it is data"
                )
    return codes
