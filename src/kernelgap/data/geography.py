"""Which inputs are the longitude and the latitude."""

import re

import numpy as np

from kernelgap.data.columns import Columns
from kernelgap.errors import DataError
from kernelgap.kernels.sphere import centre_of, unwrapped
from kernelgap.observations import Array

NAMES = ("lon|long|lng|longitude", "lat|latitude")


def places_of(columns: Columns, x: Array) -> tuple[int, ...]:
    """Those whose names say so, and otherwise the first two that hold numbers, in that order."""
    numeric = [
        dim for dim, column in enumerate(columns.described[: len(columns.x)]) if not (column.date or column.labels)
    ]
    if len(numeric) < 2:
        raise DataError(
            f"dataset.geographic needs a longitude and a latitude among the inputs, which are {', '.join(columns.x)}"
        )
    by_name = [
        [dim for dim in numeric if re.search(rf"(?i)(?<![a-z])({words})(?![a-z])", columns.x[dim])] for words in NAMES
    ]
    others = (dim for dim in numeric if not any(dim in dims[:1] for dims in by_name))
    places = tuple(dims[0] if dims else next(others) for dims in by_name)
    check_degrees(columns, places, x)
    return places


def check_degrees(columns: Columns, places: tuple[int, ...], x: Array) -> None:
    for dim, kind, most in zip(places, ("longitude", "latitude"), (360, 90), strict=False):
        if (beyond := abs(x[:, dim]) > most).any():
            raise DataError(
                f"Column {columns.x[dim]!r} holds {x[beyond, dim][0]:g}, which is no {kind} in degrees. "
                "dataset.geographic takes the longitude first, and projected coordinates need no such key"
            )


def continuous_inputs(x: Array, seen: Array, columns: Columns) -> Array:
    """With any longitude running on past the date line, around the inputs that were `seen`."""
    if not columns.geographic:
        return x
    x, places = x.copy(), seen[:, columns.geographic]
    middle = unwrapped(centre_of(places)[:1], np.median(places[:, 0]))[0]  # as most of the table writes it
    x[:, columns.geographic[0]] = unwrapped(x[:, columns.geographic[0]], middle)
    return x
