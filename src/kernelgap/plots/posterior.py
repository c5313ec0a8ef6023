"""The data with the posterior through it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernelgap.data.columns import as_dates
from kernelgap.data.dataset import ID, OOD, TRAIN, Dataset
from kernelgap.evaluation.predictions import predictions
from kernelgap.evaluation.scores import true_fit
from kernelgap.methods import Fitted
from kernelgap.observations import Array, Observations
from kernelgap.plots.canvas import (
    BLUE,
    GREEN,
    INK,
    ORANGE,
    PURPLE,
    SHADE,
    legend_above,
    legible,
    panels,
    rounded_out,
    single,
    styled,
    titled,
)

GRID_POINTS = (200, 1500)
MAX_MARKERS = 4000
MAX_SHADED_RUNS = 12
SHOWN_TASKS = 6
MARKERS = {ID: ("ID", GREEN, "s"), OOD: ("OOD", ORANGE, "^"), TRAIN: ("training", INK, "o")}


def _thinned(rows: Array, along: Array, y: Array) -> Array:
    """An even sample of the rows, and the lowest and highest of every short stretch, so that no outlier is hidden."""
    if len(rows) <= MAX_MARKERS:
        return rows
    stretches = np.array_split(rows[np.argsort(along[rows], kind="stable")], MAX_MARKERS // 8)
    extremes = [stretch[pick(y[stretch])] for stretch in stretches for pick in (np.argmin, np.argmax)]
    return np.union1d(np.random.default_rng(0).choice(rows, MAX_MARKERS - len(extremes), replace=False), extremes)


def _gaps(x: Array, split: Array) -> list[tuple[float, float]]:
    """Each stretch between training inputs, or beyond them, that holds OOD rows."""
    edges = np.r_[x.min(), np.unique(x[split == TRAIN]), x.max()]
    holding = np.unique(np.searchsorted(edges[1:-1], x[split == OOD]))
    return [(edges[at], edges[at + 1]) for at in holding] if len(holding) <= MAX_SHADED_RUNS else []


def _curve(fitted: Fitted, data: Dataset, own: Array, table: pd.DataFrame | None) -> tuple[Array, pd.DataFrame]:
    """Inputs in order, and the predictions at them: on a fine grid where the method allows, else at the rows."""
    rows = data.rows[own]
    if fitted.continuous and not data.columns.covariates:
        grid = np.linspace(rows.x.min(), rows.x.max(), np.clip(4 * np.sum(data.split[own] == TRAIN), *GRID_POINTS))
        return grid, fitted.results(Observations.of(grid, None, np.median(rows.y_err), rows.task[0]))
    own = own[np.argsort(rows.x[:, 0], kind="stable")]
    return data.rows.x[own, 0], predictions(fitted, data, own) if table is None else table.loc[own]


@styled
def draw_series(
    axes: Axes, fitted: Fitted, data: Dataset, task: int = 0, truth: bool = True, table: pd.DataFrame | None = None
) -> None:
    """The band is for new observations, so about 95% of held-out points should lie in it."""
    own = np.flatnonzero(data.rows.task == task)
    x, y, split = data.rows.x[own, 0], data.rows.y[own], data.split[own]
    shown = as_dates if data.columns.dates[0] else np.asarray
    grid, curve = _curve(fitted, data, own, table)
    for index, ends in enumerate(_gaps(x, split)):
        axes.axvspan(*shown(np.array(ends)), color=SHADE, linewidth=0, zorder=0, label="_" if index else "gap")
    axes.plot(
        shown(grid),
        curve["mean"].to_numpy(),
        color=PURPLE,
        linewidth=1.6 if len(own) < 500 else 1.0,
        zorder=4,
        label="posterior mean",
    )
    axes.fill_between(
        shown(grid),
        curve["lower"].to_numpy(),
        curve["upper"].to_numpy(),
        color=PURPLE,
        alpha=0.2,
        linewidth=0,
        label="95% band",
    )
    if truth and (known := true_fit(data)) is not None:
        exact = known.predict(grid)
        axes.plot(grid, exact["mean"].to_numpy(), color=BLUE, linewidth=1.4, zorder=3, label="true model")
        axes.plot(grid, exact[["lower", "upper"]].to_numpy(), color=BLUE, linewidth=0.7, linestyle=":", zorder=3)
    size = np.clip(60 / len(own) ** 0.5, 1.3, 3.5)
    for code, (label, colour, marker) in MARKERS.items():
        if len(rows := _thinned(np.flatnonzero(split == code), x, y)):
            axes.plot(
                shown(x[rows]),
                y[rows],
                marker,
                color=colour,
                markersize=size,
                markeredgewidth=0,
                zorder=5 if len(own) < 500 else 2,
                label=label,
            )
    axes.set(xlabel=data.columns.x[0], ylabel=data.columns.y, xlim=shown(rounded_out(x.min(), x.max())))


def _draw_parity(axes: Axes, fitted: Fitted, data: Dataset, table: pd.DataFrame | None) -> None:
    """With several inputs there is no curve to draw: predictions against observations instead."""
    axes.axline((data.rows.y.mean(),) * 2, slope=1, color=INK, linewidth=0.8)
    for code, (label, colour, marker) in reversed(MARKERS.items()):
        if len(which := _thinned(np.flatnonzero(data.split == code), data.rows.x[:, 0], data.rows.y)):
            rows = predictions(fitted, data, which) if table is None else table.loc[which]
            if code != TRAIN:
                axes.vlines(rows["y"], rows["lower"], rows["upper"], color=colour, alpha=0.3, linewidth=0.8)
            axes.plot(rows["y"], rows["mean"], marker, color=colour, markersize=3, markeredgewidth=0, label=label)
    axes.set(xlabel=f"observed {data.columns.y}", ylabel="posterior mean, 95% interval")


def _has_curves(data: Dataset) -> bool:
    """Rows that share an input and differ in their covariates lie on no one curve."""
    if not data.columns.is_series or not data.columns.covariates:
        return data.columns.is_series
    return pd.DataFrame({"x": data.rows.x[:, 0], "task": data.rows.task}).duplicated().mean() < 0.05


def one_panel(data: Dataset) -> bool:
    return len(data.columns.tasks) == 1 or not _has_curves(data)


def sample_of_tasks(data: Dataset) -> list[int]:
    return np.unique(np.linspace(0, len(data.columns.tasks) - 1, SHOWN_TASKS).round().astype(int)).tolist()


@styled
def plot_posterior(
    fitted: Fitted, data: Dataset, title: str = "", axes: Axes | None = None, table: pd.DataFrame | None = None
) -> Figure:
    """Training, ID and OOD points, the gap, the mean and its 95% band, and the true model where it is known.

    Args:
        fitted: What `fit` gave.
        data: What it was fitted to.
        title: Above the figure.
        axes: To draw on, in place of a new figure.
        table: The predictions at the data's rows, where they are at hand.

    >>> kg.plot_posterior(kg.fit(data, RBF()), data).savefig("posterior.png")
    """
    if not one_panel(data):
        tasks = sample_of_tasks(data)
        figure, all_axes = panels(len(tasks), 2, 5, 2.4)
        for task, panel in zip(tasks, all_axes, strict=True):
            draw_series(panel, fitted, data, task, table=table)
            panel.set_title(data.columns.tasks[task])
        legible(figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7))
        return titled(all_axes[0], title)
    axes = axes or single()
    if _has_curves(data):
        draw_series(axes, fitted, data, table=table)
    else:
        _draw_parity(axes, fitted, data, table)
    legend_above(axes)
    return titled(axes, title)
