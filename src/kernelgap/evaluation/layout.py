"""What a run records of its columns, so that a report can read its predictions without its data."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from kernelgap.words import rounded

type Shape = Literal["series", "map", "table"]

LAYOUT = "kernelgap.layout"
RESULTS = ["y", "split", "mean", "lower", "upper", "log_density", "cdf", "distance", "regret"]
TIMES = {"years": 365.2425, "months": 365.2425 / 12, "days": 1.0, "hours": 1 / 24, "minutes": 1 / 1440}


@dataclass(frozen=True)
class Layout:
    shape: Shape
    x: list[str]  # the one input of a series, or the two of a map
    y: str
    dates: bool
    geographic: list[int]  # on a map, which inputs are the longitude and the latitude
    tasks: bool

    def text(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def of(text: str) -> Layout:
        return Layout(**json.loads(text))

    def unit(self, distance: float) -> tuple[float, str]:
        """The size and the name of the unit that suits such a distance."""
        if self.dates:
            return next(
                ((size, name) for name, size in TIMES.items() if distance >= 2.9 * size), (1 / 86_400, "seconds")
            )
        if self.shape == "table":
            return 1.0, "standard deviations"
        return 1.0, "km" if self.geographic else f"units of {' and '.join(self.x)}"

    def in_words(self, distance: float) -> str:
        size, name = self.unit(distance)
        count = rounded(distance / size, 2 if self.dates else 3)
        for larger, days in reversed(TIMES.items()) if self.dates else ():
            if any(abs(distance / days - steps) < 0.05 for steps in (1, 2)):  # of a daily or monthly record
                count, name = rounded(distance / days, 1), larger
        if count == "1":
            name = re.sub(r"s( of |$)", r"\1", name, count=1)
        return f"{count} {name}"

    def read(self, file: Path) -> pd.DataFrame:
        """A run's predictions.csv, with its `task`, and the inputs that are drawn as `x0` and `x1`.

        A series is put in order, and its `gap` counts the held-out stretches of each task.
        """
        written = pd.read_csv(file, low_memory=False, converters={0: str} if self.tasks else None)  # NA is a name
        table = written.filter(RESULTS).assign(task=written.iloc[:, 0] if self.tasks else "", gap=0)
        for dim in range(len(self.x)):
            values = written.iloc[:, self.tasks + dim]
            table[f"x{dim}"] = pd.to_datetime(values, format="ISO8601").dt.tz_localize(None) if self.dates else values
        if self.shape == "series":
            table = table.sort_values(["task", "x0"], kind="stable")
            held = table["split"] != "train"
            table["gap"] = (held & ~held.groupby(table["task"]).shift(fill_value=False)).groupby(table["task"]).cumsum()
        return table
