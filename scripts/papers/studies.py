"""A study's runs as read back from MLflow, and the list of figures that are drawn from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernelgap.data import Dataset
from kernelgap.methods import Fitted, storage
from kernelgap.methods.building import loader
from kernelgap.plots.canvas import legible, panels, styled
from kernelgap.plots.series import draw_series
from kernelgap.tracking.store import Store


@dataclass(frozen=True)
class Entry:
    studies: tuple[str, ...]
    draw: Callable[[], Figure]
    slow: bool  # it is then drawn only when it is asked for


FIGURES: dict[str, Entry] = {}


def figure(name: str, *studies: str, slow: bool = False) -> Callable[[Callable[[], Figure]], Callable[[], Figure]]:
    def register(draw: Callable[[], Figure]) -> Callable[[], Figure]:
        FIGURES[name] = Entry(studies, styled(draw), slow)
        return draw

    return register


@cache
def _runs(study: str) -> pd.DataFrame:
    store = Store.open()
    runs = (
        pd.DataFrame(store.runs(store.find_experiment(study)[1]))
        .query("status == 'FINISHED'")
        .sort_values("start_time")
    )
    # What was just run or reused is what the present code gives; an earlier run of the same job is not.
    runs = runs.drop_duplicates("tags.kernelgap.command", keep="last")
    return runs.rename(columns=lambda name: name.removeprefix("params.").removeprefix("metrics.")).astype({"seed": int})


def runs(study: str, **wanted: object) -> pd.DataFrame:
    """The finished runs whose params have these values, with __ for a dot."""
    found = _runs(study)
    for key, value in wanted.items():
        found = found[found[key.replace("__", ".")].astype(str) == str(value)]
    return found


@cache
def table(run_id: str, name: str) -> pd.DataFrame:
    with Store.open().artifact(run_id, name) as file:
        return pd.read_csv(file)


def curves(found: pd.DataFrame) -> pd.DataFrame:
    """The runs' lengthscale.csv, one above the other. `step` counts along the grid."""
    parts = (
        table(run.run_id, "lengthscale.csv").assign(kernel=run.kernel, seed=run.seed) for run in found.itertuples()
    )
    return pd.concat(parts).rename_axis("step").reset_index()


def fitted(found: pd.DataFrame) -> tuple[Fitted, Dataset]:
    """The stored model of the last of these runs, and its data."""
    with Store.open().artifact(found["run_id"].iloc[-1], storage.FILE) as file:
        model = storage.load(file)
    return model, loader(model.config["dataset"])(model.config["seed"])


def legend_below(axes: Axes, columns: int = 8) -> Figure:
    whole = axes.get_figure(root=True)
    legible(
        whole.legend(
            *axes.get_legend_handles_labels(),
            loc="outside lower center",
            ncols=columns,
            columnspacing=1,
            handlelength=1.4,
        )
    )
    return whole


def posteriors(titled: dict[str, pd.DataFrame], columns: int = 2, width: float = 4.6, height: float = 2.7) -> Figure:
    _, each = panels(len(titled), columns, width, height)
    for axes, (title, found) in zip(each, titled.items(), strict=True):
        draw_series(axes, *fitted(found))
        axes.locator_params("x", **{} if axes.xaxis.have_units() else {"nbins": 5})
        axes.set_title(title.format(lengthscale=found.get("fit.lengthscale", found["seed"]).iloc[-1]), fontsize=10)
    return legend_below(each[0])
