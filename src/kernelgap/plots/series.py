"""One series with the posterior through it, whole or close up."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from kernelgap.data.columns import as_dates
from kernelgap.data.dataset import ID, OOD, TRAIN, Dataset
from kernelgap.evaluation.predictions import outliers_of, predictions, true_fit
from kernelgap.methods import Fitted
from kernelgap.observations import Array, Observations
from kernelgap.plots.canvas import BLUE, GREEN, INK, ORANGE, PURPLE, RED, SHADE, rounded_out, styled

GRID_POINTS = (200, 1500)
COLUMNS = 500  # about as many as a plot has room for
MAX_MARKERS, MAX_ERROR_BARS = 4000, 1000
MAX_SHADED_RUNS = 12
MAX_NAMED_OUTLIERS = 5
MARKERS = {ID: ("ID", GREEN, "s"), OOD: ("OOD", ORANGE, "^"), TRAIN: ("training", INK, "o")}
CURVE = ["mean", "lower", "upper"]


def thinned(rows: Array, along: Array, y: Array) -> Array:
    """An even sample of the rows, and the lowest and highest of every short stretch, so that no outlier is hidden."""
    if len(rows) <= MAX_MARKERS:
        return rows
    stretches = np.array_split(rows[np.argsort(along[rows], kind="stable")], MAX_MARKERS // 8)
    extremes = [stretch[pick(y[stretch])] for stretch in stretches for pick in (np.argmin, np.argmax)]
    return np.union1d(np.random.default_rng(0).choice(rows, MAX_MARKERS - len(extremes), replace=False), extremes)


def held_out_gaps(x: Array, split: Array) -> Array:
    """(G, 2): each stretch between training inputs, or beyond them, that holds OOD rows."""
    edges = np.r_[x.min(), np.unique(x[split == TRAIN]), x.max()]
    holding = np.unique(np.searchsorted(edges[1:-1], x[split == OOD]))
    return np.column_stack([edges[holding], edges[holding + 1]])


def cycles_across(fitted: Fitted, span: float) -> float:
    """How often the shortest cycle repeats."""
    return span / min(fitted.periods().values(), default=np.inf)


def _grid(fitted: Fitted, data: Dataset, task: int, ends: Array) -> Observations:
    x = data.rows.x[:, 0]
    own = (data.rows.task == task) & (x >= ends[0]) & (x <= ends[1])
    for_cycles = min(12 * cycles_across(fitted, np.ptp(ends)), 4 * GRID_POINTS[1])
    for_rows = np.clip(4 * np.sum(data.split[own] == TRAIN), *GRID_POINTS)
    grid = np.linspace(ends[0], ends[1], int(max(for_rows, for_cycles)))
    if len(grid) > GRID_POINTS[1]:  # an even grid would alias the cycle
        grid[1:-1] += np.random.default_rng(0).uniform(-0.5, 0.5, len(grid) - 2) * (grid[1] - grid[0])
    return Observations.of(grid, None, np.median(data.rows.y_err[own]), task)


def on_grids(fitted: Fitted, data: Dataset, task: int, windows: Sequence[Array]) -> list[pd.DataFrame | None]:
    """Predictions on a fine grid between each pair of ends, where the method allows.

    They are made together, since each call may pass through the whole record.
    """
    if not fitted.continuous or data.columns.covariates:
        return [None] * len(windows)
    grids = [_grid(fitted, data, task, ends) for ends in windows]
    table = fitted.results(Observations.joined(grids))[CURVE]
    stops = np.cumsum([len(grid) for grid in grids])
    return [table[stop - len(grid) : stop].set_axis(grid.x[:, 0]) for grid, stop in zip(grids, stops, strict=True)]


def _curve(
    fitted: Fitted, data: Dataset, own: Array, grid: pd.DataFrame | None, table: pd.DataFrame | None
) -> pd.DataFrame:
    """Predictions by input: on the grid, and at the rows where that is not enough."""
    rows, parts = data.rows[own], [grid]
    if grid is None or (len(own) > GRID_POINTS[1] and table is not None and np.ptp(rows.y_err) == 0):
        at_rows = predictions(fitted, data, own) if table is None else table.loc[own]
        parts.append(at_rows[CURVE].set_axis(rows.x[:, 0]))
    return _enveloped(pd.concat(parts).sort_index(kind="stable"))


def _enveloped(curve: pd.DataFrame) -> pd.DataFrame:
    """A curve with more turns than a plot can show, as the least and greatest values in each of its columns."""
    if len(curve) <= GRID_POINTS[1]:
        return curve
    x = curve.index.to_numpy()
    columns = curve.assign(x=x).groupby(np.digitize(x, np.linspace(x[0], x[-1], COLUMNS)))
    low, high, middle = columns.min(), columns.max(), columns["x"].mean()
    sides = [
        pd.DataFrame({"mean": side["mean"], "lower": low["lower"], "upper": high["upper"]}) for side in (low, high)
    ]
    return pd.concat([side.set_axis(middle) for side in sides]).sort_index(kind="stable")


def draw_band(axes: Axes, x: Array | pd.Index, curve: pd.DataFrame, linewidth: float) -> None:
    """The band is for new observations, so about 95% of held-out points should lie in it."""
    mean, lower, upper = (curve[name].to_numpy() for name in CURVE)
    axes.plot(x, mean, color=PURPLE, linewidth=linewidth, zorder=4, label="posterior mean")
    axes.fill_between(x, lower, upper, color=PURPLE, alpha=0.2, linewidth=0, label="95% band")


def draw_rows(axes: Axes, x: Array, y: Array, y_err: Array, split: Array, dates: bool = False) -> None:
    size, shown = np.clip(60 / max(len(x), 1) ** 0.5, 1.3, 3.5), as_dates if dates else np.asarray
    for code, (label, colour, marker) in MARKERS.items():
        if len(rows := thinned(np.flatnonzero(split == code), x, y)):
            style: dict[str, Any] = {"color": colour, "zorder": 5 if len(x) < 500 else 2}
            axes.plot(shown(x[rows]), y[rows], marker, markersize=size, markeredgewidth=0, label=label, **style)
            if y_err[rows].any() and len(x) <= MAX_ERROR_BARS:
                axes.vlines(shown(x[rows]), (y - y_err)[rows], (y + y_err)[rows], linewidth=0.6, alpha=0.5, **style)


def _draw_outliers(axes: Axes, fitted: Fitted, data: Dataset, own: Array) -> None:
    """A fault that would flatten the rest of the plot is drawn at its edge, with its value."""
    if not len(at := np.intersect1d(own, outliers_of(fitted, data))):
        return
    x = (as_dates if data.columns.dates[0] else np.asarray)(data.rows.x[at, 0])
    y, rest = data.rows.y[at], data.rows.y[np.setdiff1d(own, at)]
    low, high = rest.min(initial=np.inf), rest.max(initial=-np.inf)
    if len(rest) > 1 and (far := np.maximum(y - high, low - y) > high - low).any():
        band = np.concatenate([collection.get_datalim(axes.transData).intervaly for collection in axes.collections])
        ends = np.clip(
            [min(band.min(), low, *y[~far]), max(band.max(), high, *y[~far])], 2 * low - high, 2 * high - low
        )
        axes.set_ylim(ends + np.array([-0.1, 0.1]) * np.ptp(ends))
        for place, value in list(zip(x[far], y[far], strict=True))[:MAX_NAMED_OUTLIERS]:
            axes.annotate(
                f" {value:.5g}",
                (place, np.clip(value, *ends)),
                color=RED,
                fontsize=8,
                xytext=(3, 0),
                textcoords="offset points",
            )
        y = y.clip(*ends)
    axes.plot(x, y, "x", color=RED, markersize=5, zorder=6, label="outlier")


@styled
def draw_series(
    axes: Axes,
    fitted: Fitted,
    data: Dataset,
    task: int = 0,
    truth: bool = True,
    table: pd.DataFrame | None = None,
    window: Array | None = None,
    on_grid: pd.DataFrame | None = None,
) -> None:
    """A `window` holds the two ends of a close-up, between which there is a row. `on_grid` is from `on_grids`."""
    own, shown = np.flatnonzero(data.rows.task == task), as_dates if data.columns.dates[0] else np.asarray
    x = data.rows.x[own, 0]
    gaps, ends = held_out_gaps(x, data.split[own]), np.array([x.min(), x.max()]) if window is None else window
    gaps, own = gaps[(gaps[:, 1] > ends[0]) & (gaps[:, 0] < ends[1])], own[(x >= ends[0]) & (x <= ends[1])]
    for index, gap in enumerate(gaps if len(gaps) <= MAX_SHADED_RUNS else ()):
        axes.axvspan(*shown(gap), color=SHADE, linewidth=0, zorder=0, label="_" if index else "gap")
    curve = _curve(fitted, data, own, on_grids(fitted, data, task, [ends])[0] if on_grid is None else on_grid, table)
    grid, crowded = curve.index.to_numpy(), len(own) >= 500 or cycles_across(fitted, np.ptp(ends)) > 30
    draw_band(axes, shown(grid), curve, 1.6 if not crowded else 1.0 if curve.index.is_unique else 0.4)
    if truth and (known := true_fit(data)) is not None:
        exact = known.predict(grid)
        axes.plot(grid, exact["mean"].to_numpy(), color=BLUE, linewidth=1.4, zorder=3, label="true model")
        axes.plot(grid, exact[["lower", "upper"]].to_numpy(), color=BLUE, linewidth=0.7, linestyle=":", zorder=3)
    rows = data.rows[own]
    draw_rows(axes, rows.x[:, 0], rows.y, rows.y_err, data.split[own], data.columns.dates[0])
    _draw_outliers(axes, fitted, data, own)
    limits = rounded_out(*ends) if window is None else window
    axes.set(xlabel=data.columns.x[0], ylabel=data.columns.y, xlim=shown(limits))
