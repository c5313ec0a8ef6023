"""Mean precipitation on wet days, by day of the year, from NOAA's GHCN-Daily station files."""

from dataclasses import replace
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd

from kernelgap.data.assembly import from_frame
from kernelgap.data.dataset import Dataset
from kernelgap.data.holdout import Holdout
from kernelgap.errors import DataError, SettingError
from kernelgap.observations import Array
from kernelgap.runtime.progress import progress

PUBLISHER = "https://www.ncei.noaa.gov/pub/data/ghcn/daily/hcn"
MONTH_LENGTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)  # 29 February is dropped
MONTH_STARTS = np.cumsum((0, *MONTH_LENGTHS))
TIMEOUT = 30


def wet_day_means(file: Path) -> pd.DataFrame:
    """Each day's mean in mm over the years in which it was wet, and their number. Flagged values are left out."""
    totals, counts = np.zeros(365), np.zeros(365, int)
    number = 0
    try:
        with fsspec.filesystem("file").open(str(file), "rt", compression="infer", encoding="ascii") as lines:
            for number, line in enumerate(lines, 1):  # noqa: B007
                if line[17:21] != "PRCP":
                    continue
                month = int(line[15:17]) - 1
                for day in range(MONTH_LENGTHS[month]):
                    cell = line[21 + 8 * day : 29 + 8 * day]  # five digits of tenths of a mm, then three flags
                    if (tenths := int(cell[:5])) > 0 and not cell[6:7].strip():
                        totals[MONTH_STARTS[month] + day] += tenths / 10
                        counts[MONTH_STARTS[month] + day] += 1
    except ValueError, IndexError, OSError, EOFError:
        raise DataError(f"{file} is not a GHCN-Daily station file (line {max(number, 1)})") from None
    if not counts.any():
        raise DataError(f"{file} has no wet day: it is not a GHCN-Daily file with PRCP records")
    wet = np.flatnonzero(counts)
    return pd.DataFrame(
        {
            "station": file.name.partition(".")[0],
            "day": wet + 1,
            "precipitation (mm)": totals[wet] / counts[wet],
            "wet_days": counts[wet],
        }
    )


def _download(stations: list[str], url: str, cache: Path) -> list[Path]:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    files = [cache / f"{station}.dly" for station in stations]
    absent = [file for file in files if not file.exists()]
    with progress("Downloading stations", len(absent), delay=0 if absent else 1) as advance:
        for file in absent:
            try:
                pooch.retrieve(
                    f"{url}/{file.name}", None, file.name, cache, downloader=pooch.HTTPDownloader(timeout=TIMEOUT)
                )
            except OSError as error:
                raise DataError(
                    f"Could not download {url}/{file.name} ({type(error).__name__}). "
                    "Fetch STATION.dly from that folder for each of "
                    f"dataset.stations, and put the files in {cache}, or give their folder as dataset.path"
                ) from None
            advance()
    return files


def _smoothed(data: Dataset, wet_days: Array, window: int) -> Dataset:
    """Pool the wet days within `window` days, inside one station and one split, so that no held-out value leaks."""
    y = data.rows.y.copy()
    for rows in data.rows.rows_by_task().values():
        day, split = data.rows.x[rows], data.split[rows]
        weights = ((np.abs(day - day.T) <= window) & (split[:, None] == split)) * wet_days[rows]
        y[rows] = weights @ data.rows.y[rows] / weights.sum(1)
    return replace(data, rows=replace(data.rows, y=y))


def ushcn(
    stations: list[str] | None = None,
    path: str | None = None,
    url: str = PUBLISHER,
    cache: str = "mlruns/cache/ghcn",
    window: int = 0,
    holdout: Holdout = Holdout("end", holdout_from=293),
    seed: int = 0,
) -> Dataset:
    """One task for each station: every .dly file in the folder `path`, or else `stations`, downloaded.

    They come from `url` and are kept in `cache`. `window` pools that many days each way, within each split.

    >>> ushcn(path=".")
    Traceback (most recent call last):
    kernelgap.errors.DataError: There are no .dly files in .. A prepared table runs through dataset=csv
    """
    if window < 0:
        raise SettingError(f"window must be zero or more, not {window}")
    files = sorted(Path(path).expanduser().glob("*.dly*")) if path else _download(stations or [], url, Path(cache))
    if not files:
        raise DataError(
            f"There are no .dly files in {path}. A prepared table runs through dataset=csv"
            if path
            else "dataset.stations is empty"
        )
    frame = pd.concat(map(wet_day_means, files), ignore_index=True)
    data = from_frame(frame, "day", "precipitation (mm)", task="station", holdout=holdout, seed=seed)
    if not window:
        return data
    kept = data.columns.inputs(data.rows).merge(frame.astype({"day": float}), on=["station", "day"], how="left")
    return _smoothed(data, kept["wet_days"].to_numpy(), window)
