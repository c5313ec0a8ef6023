"""Which inputs are the longitude and the latitude."""

from kernelgap.data.columns import Columns
from kernelgap.errors import DataError
from kernelgap.observations import Array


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
        [dim for dim in numeric if columns.x[dim].lower().startswith(starts)] for starts in (("lon", "lng"), "lat")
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
