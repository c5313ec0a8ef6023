"""Held-out rows close up, drawn from stored predictions: the worst gaps, and every method on one scale."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from kernelgap.evaluation.answer import Answer
from kernelgap.evaluation.layout import Layout
from kernelgap.plots.canvas import INK, ORANGE, legible, panels, styled
from kernelgap.plots.series import draw_band

WORST = 3
MOST_POINTS = 3000
FEWEST_BESIDE, CROWDED_ROWS = 15, 300
CRIMSON = "#b0002a"


def _some(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sample(MOST_POINTS, random_state=0).sort_index() if len(rows) > MOST_POINTS else rows


def _draw_values(axes: Axes, rows: pd.DataFrame, across: str, up: str) -> None:
    held, inside = rows["split"] != "train", rows["y"].between(rows["lower"], rows["upper"])
    size = float(np.clip(45 / len(rows) ** 0.5, 1.6, 4))
    kinds = {
        "training": (~held, INK),
        "held out": (held & inside, ORANGE),
        "outside its interval": (held & ~inside, CRIMSON),
    }
    for (label, (which, colour)), marker in zip(kinds.items(), "o^X", strict=True):
        if which.any() or marker != "o":
            style = {"markersize": size * (1.5 if marker == "X" else 1), "markeredgewidth": 0, "zorder": 5}
            axes.plot(rows[across][which], rows[up][which], marker, color=colour, label=label, **style)  # type: ignore[arg-type]


def _draw_series(axes: Axes, rows: pd.DataFrame, layout: Layout) -> None:
    steps = rows["x0"].diff()
    before_holes = rows[(steps > 10 * steps.median()).shift(-1, fill_value=False)]  # where nothing was predicted
    broken = pd.concat([rows, before_holes[["x0"]]]).sort_values("x0", kind="stable")
    curve = broken if steps.quantile(0.6) == steps.median() else rows  # uneven rows have no holes
    draw_band(axes, curve["x0"].to_numpy(), curve, 1.2 if len(rows) < CROWDED_ROWS else 0.7)
    _draw_values(axes, _some(rows), "x0", "y")
    axes.set(xlabel="" if layout.dates else layout.x[0], ylabel=layout.y)
    if layout.dates:
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        axes.locator_params("x", nbins=4)


def _draw_map(axes: Axes, rows: pd.DataFrame, layout: Layout, colours: ScalarMappable) -> None:
    across, up = layout.geographic or (0, 1)
    east, north = rows[f"x{across}"], rows[f"x{up}"]
    if layout.geographic and np.ptp(east % 360) < np.ptp(east):  # across the date line
        east = east % 360
    training, held = (_some(rows[(rows["split"] == "train") == which]).index for which in (True, False))
    axes.plot(east[training], north[training], ".", color="#999999", markersize=2.5, markeredgewidth=0)
    tints, size = colours.to_rgba((rows["y"] - rows["mean"])[held].to_numpy()), np.clip(4000 / len(held), 3, 30)
    axes.scatter(east[held], north[held], size, tints, linewidths=0.2 * (size > 6), edgecolors=INK, zorder=3)
    axes.set(xlabel=layout.x[across], ylabel=layout.x[up])
    axes.locator_params(nbins=4)


def _draw_parity(axes: Axes, rows: pd.DataFrame, layout: Layout) -> None:
    rows = _some(rows[rows["split"] != "train"])
    axes.axline((rows["y"].mean(),) * 2, slope=1, color=INK, linewidth=0.8)
    axes.vlines(rows["y"], rows["lower"], rows["upper"], color=ORANGE, alpha=min(0.4, 60 / len(rows)), linewidth=0.7)
    _draw_values(axes, rows, "y", "mean")
    axes.set(xlabel=f"observed {layout.y}", ylabel="predicted, 95% interval")


def _figure(tables: dict[str, pd.DataFrame], layout: Layout, one_scale: bool) -> Figure:
    """A panel for each table of predictions, under its title."""
    is_crowded = layout.shape == "series" and max(map(len, tables.values())) > CROWDED_ROWS
    across = 2 if is_crowded or len(tables) in (2, 4) else 3
    if is_crowded and not one_scale:
        across = 1
    figure, all_axes = panels(len(tables), across, 10.8 / across, 2.1 if layout.shape == "series" else 2.7)
    every = pd.concat(tables.values())
    limit = (every["y"] - every["mean"])[every["split"] != "train"].abs().quantile(0.98) or 1.0
    colours = ScalarMappable(Normalize(-limit, limit), "coolwarm")
    for axes, (title, rows) in zip(all_axes, tables.items(), strict=True):
        if layout.shape == "map":
            _draw_map(axes, rows, layout, colours)
        else:
            (_draw_series if layout.shape == "series" else _draw_parity)(axes, rows, layout)
        axes.set_title(textwrap.fill(title, 44, max_lines=2), fontsize=10, loc="left")
        axes.tick_params(labelsize=8)
    for place, axes in enumerate(all_axes):
        axes.set_ylabel("" if place % across else textwrap.fill(axes.get_ylabel(), 26, max_lines=2))
    if layout.shape == "map":
        figure.colorbar(colours, ax=all_axes, label=f"{layout.y} less its prediction", aspect=40, extend="both")
        return figure
    if one_scale:  # a wild band is cut off, so that the others can be read
        low, high = every["y"].min(), every["y"].max()
        span = high - low or 1.0
        ends = max(every["lower"].min(), low - span / 2), min(every["upper"].max(), high + span / 2)
        for axes in all_axes:
            axes.set_ylim(min(low, ends[0]) - span / 30, max(high, ends[1]) + span / 30)
    legible(figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5))
    return figure


def _worst(answer: Answer, method: str) -> pd.DataFrame:
    """The `unit`, `task` and `gap` of each held-out stretch, from the one that the method found most surprising."""
    assert answer.rows is not None
    own = answer.rows[answer.rows["method"] == method]
    surprise = own["log_density"].median() - own["log_density"]
    totals = surprise.groupby([own["unit"], own["task"], own["gap"]]).sum()
    return totals.sort_values(ascending=False).index.to_frame(index=False)


def _around(answer: Answer, method: str, gap: pd.Series) -> pd.DataFrame | None:
    """The method's predictions in that fold: near the gap of a series, or near a map's worst row."""
    key = method, gap["unit"]
    if key not in answer.scored.index or (table := answer.read(answer.scored.loc[key])) is None:
        return None
    table = table[table["task"] == gap["task"]]
    if answer.layout and answer.layout.shape == "series":
        inside = np.flatnonzero((table["gap"] == gap["gap"]) & (table["split"] != "train"))
        beside = max(FEWEST_BESIDE, min(len(inside), CROWDED_ROWS // 3))
        table = table.iloc[max(0, inside[0] - beside) : inside[-1] + beside + 1]
    if answer.layout and answer.layout.shape == "map":
        held, places = table[table["split"] != "train"], table[["x0", "x1"]]
        apart = ((places - places.loc[held["log_density"].idxmin()]) / places.std()).pow(2).sum(axis=1)
        table = table.loc[apart.nsmallest(max(4 * FEWEST_BESIDE, len(held))).index]
    return table


@styled
def plot_worst_gaps(answer: Answer, method: str) -> Figure:
    assert answer.layout
    tables = {}
    for place, gap in _worst(answer, method).head(WORST).iterrows():
        run = answer.scored.loc[method, gap["unit"]]
        fold = str(run.get("params.dataset.fold"))
        where = f"fold {fold}" if fold.isdigit() else f"seed {run['params.seed']}"
        tables[f"{place + 1}. {where} {gap['task']}"] = _around(answer, method, gap)
    return _figure(tables, answer.layout, one_scale=False)


@styled
def plot_posteriors(answer: Answer, methods: list[str]) -> Figure:
    """On one scale: a series in the first method's longest gap, and otherwise the rows of all folds."""
    assert answer.layout and answer.rows is not None
    if answer.layout.shape != "series":
        return _figure({name: answer.rows[answer.rows["method"] == name] for name in methods}, answer.layout, True)
    own = answer.rows[answer.rows["method"] == methods[0]]
    gap = own.loc[own["distance"].idxmax()]
    tables = {name: table for name in methods if (table := _around(answer, name, gap)) is not None}
    return _figure(tables, answer.layout, one_scale=True)
