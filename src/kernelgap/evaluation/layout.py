"""What a run records of its columns, so that a report can read its predictions without its data."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import pandas as pd

Shape: TypeAlias = Literal["series", "map", "table"]

LAYOUT = "kernelgap.layout"
RESULTS = ["y", "split", "mean", "lower", "upper", "log_density", "cdf", "distance"]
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
    def of(text: str) -> "Layout":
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
        if self.dates:  # one step of a daily or monthly record is best called so
            for name, size in TIMES.items():
                if (count := round(distance / size)) in (1, 2) and abs(distance / size - count) < 0.05:
                    return f"{count} {name.removesuffix('s' * (count == 1))}"
        size, name = self.unit(distance)
        return f"{float(f'{distance / size:.2g}' if self.dates else f'{distance:.3g}'):g} {name}"

    def read(self, file: Path) -> pd.DataFrame:
        """A run's predictions.csv, with its `task`, and the inputs that are drawn as `x0` and `x1`.

        A series is put in order, and its `gap` counts the held-out stretches of each task.
        """
        written = pd.read_csv(file, low_memory=False)
        table = written[RESULTS].assign(task=written.iloc[:, 0].astype(str) if self.tasks else "", gap=0)
        for dim in range(len(self.x)):
            values = written.iloc[:, self.tasks + dim]
            table[f"x{dim}"] = pd.to_datetime(values, format="ISO8601").dt.tz_localize(None) if self.dates else values
        if self.shape == "series":
            table = table.sort_values(["task", "x0"], kind="stable")
            held = table["split"] != "train"
            table["gap"] = (held & ~held.groupby(table["task"]).shift(fill_value=False)).groupby(table["task"]).cumsum()
        return table
