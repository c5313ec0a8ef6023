"""Numbers such as -9999 that stand for no value, though the user has not said so."""

import re

import numpy as np

from kernelgap.errors import DataError
from kernelgap.observations import Array

# Runs of one digit, the limits of integer types, and the fill values of NetCDF and its like.
SURE = re.compile(
    r"-?(?:[5-9]?([5-9])\1{3,}\d?(?:\.\1+)?|9{3,}\.9+|99\.99+|3276[78]|6553[56]|214748364[78]|[\d.]+e\+(?:19|[23]\d))"
    r"|-(?:[5-9]?([7-9])\2\2(?:\.\d+)?|99\.9|9\.99+)"
)
# These are data more often, so they must repeat or lie further out.
LIKELY = re.compile(r"-?(?:99|999|99\.9|9\.99+|888)|-9(?:\.9)?|-[1-9]00+")
REPEATS = 3
EXTREMES = 4  # a column has few codes, and they are its least or greatest values


def _spread(values: Array) -> float:
    return float(np.ptp(np.quantile(values, [0.01, 0.99])))


def _distance(code: float, rest: Array) -> float:
    return max(rest.min() - code, code - rest.max())


def find_codes(values: Array, name: str, measured: bool) -> list[float]:
    """The values that are spelled like a code and lie far outside the rest of their column.

    Only a `measured` column is held to suspicion: an input repeats, and takes round values, by design.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    extremes = {distinct[at]: counts[at] for at in range(-EXTREMES, EXTREMES) if -len(distinct) <= at < len(distinct)}
    spelled = {value: f"{value:.7g}" if abs(value) < 1e7 else f"{value:.15g}" for value in extremes}
    sure = [value for value in extremes if SURE.fullmatch(spelled[value])]
    likely = [value for value in extremes if measured and len(distinct) > 5 and LIKELY.fullmatch(spelled[value])]
    rest = distinct[~np.isin(distinct, sure + likely)]
    if len(rest) < 2:
        return []

    def is_code(value: float) -> bool:
        distance = _distance(value, rest)
        if distance < abs(value) / 20:  # a pressure of 999.9 lies just below 1,005
            return False
        if measured and (value in sure or extremes[value] >= REPEATS):
            return distance > _spread(rest) / 4 or value < -90 < 0 <= rest.min()
        return distance > _spread(rest)

    codes = sorted(float(spelled[value]) for value in {*sure, *likely} if is_code(value))
    if measured and len(rest) > 10:
        for value, others in ((rest[0], rest[1:]), (rest[-1], rest[:-1])):
            if value and extremes.get(value, 0) >= REPEATS and _distance(value, others) > 3 * np.ptp(others):
                raise DataError(
                    f"Column {name!r} holds {spelled[value]} in {extremes[value]:,} rows, far from its other values. "
                    f"Give dataset.missing={spelled[value]} if it stands for no value, "
                    f"or dataset.not_missing={spelled[value]} if it is data"
                )
    return codes
