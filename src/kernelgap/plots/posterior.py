"""The data with the posterior through it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from kernelgap.data.columns import as_dates
from kernelgap.data.dataset import TRAIN, Dataset
from kernelgap.evaluation.predictions import outliers_of, predictions
from kernelgap.methods import Fitted
from kernelgap.observations import Array
from kernelgap.plots.canvas import INK, RED, Picture, legend_above, legible, panels, single, styled, titled
from kernelgap.plots.series import MARKERS, cycles_across, draw_series, held_out_gaps, on_grids, thinned

SHOWN_TASKS = 6
CLOSE_UPS = 3
MOST_READABLE_ROWS, MOST_READABLE_CYCLES = 1000, 60


def _draw_parity(axes: Axes, fitted: Fitted, data: Dataset, table: pd.DataFrame | None) -> None:
    """With several inputs there is no curve to draw: predictions against observations instead."""
    axes.axline((data.rows.y.mean(),) * 2, slope=1, color=INK, linewidth=0.8)
    for code, (label, colour, marker) in reversed(MARKERS.items()):
        if len(which := thinned(np.flatnonzero(data.split == code), data.rows.x[:, 0], data.rows.y)):
            rows = predictions(fitted, data, which) if table is None else table.loc[which]
            if code != TRAIN:
                axes.vlines(rows["y"], rows["lower"], rows["upper"], color=colour, alpha=0.3, linewidth=0.8)
            axes.plot(rows["y"], rows["mean"], marker, color=colour, markersize=3, markeredgewidth=0, label=label)
    if len(which := outliers_of(fitted, data)):
        rows = predictions(fitted, data, which) if table is None else table.loc[which]
        axes.plot(rows["y"], rows["mean"], "x", color=RED, markersize=5, label="outlier")
    axes.set(xlabel=f"observed {data.columns.y}", ylabel="posterior mean, 95% interval")


def _has_curves(data: Dataset) -> bool:
    """Rows that share an input and differ in their covariates lie on no one curve."""
    if not data.columns.is_series or not data.columns.covariates:
        return data.columns.is_series
    return pd.DataFrame({"x": data.rows.x[:, 0], "task": data.rows.task}).duplicated().mean() < 0.05


def _is_crowded(fitted: Fitted, data: Dataset) -> bool:
    return len(data.rows) > MOST_READABLE_ROWS or cycles_across(fitted, np.ptp(data.rows.x)) > MOST_READABLE_CYCLES


def one_panel(fitted: Fitted, data: Dataset) -> bool:
    return not _has_curves(data) or (len(data.columns.tasks) == 1 and not _is_crowded(fitted, data))


def _windows(fitted: Fitted, data: Dataset) -> list[Array]:
    """Around the longest gaps, held out or the record's own. One too long to show is seen at its ends and middle."""
    x, distinct = data.rows.x[:, 0], np.unique(data.rows.x)
    if not len(gaps := held_out_gaps(x, data.split)):
        gaps = np.column_stack([distinct[:-1], distinct[1:]])
    periods = list(fitted.periods().values()) or [np.inf]
    reach = min(120 * np.median(np.diff(distinct)), 4 * max(periods), 15 * min(periods), np.ptp(x) / 10)
    windows = []
    for start, stop in gaps[np.argsort(gaps[:, 0] - gaps[:, 1], kind="stable")[:CLOSE_UPS]]:
        if stop - start < 4 * reach:
            windows.append((start + stop) / 2 + max(reach, 0.7 * (stop - start)) * np.array([-1, 1]))
        else:
            middle = distinct[np.abs(distinct - (start + stop) / 2).argmin()]
            windows += [centre + np.array([-reach, reach]) for centre in dict.fromkeys((start, middle, stop))]
    return sorted(windows[:CLOSE_UPS], key=min)


def _with_close_ups(fitted: Fitted, data: Dataset, table: pd.DataFrame | None) -> Axes:
    windows, figure = _windows(fitted, data), Picture((10, 6.2), layout="constrained")
    grid = figure.add_gridspec(2, len(windows), height_ratios=(3, 2))
    ends = np.array([data.rows.x.min(), data.rows.x.max()])
    across, *within = on_grids(fitted, data, 0, [ends, *windows])
    draw_series(whole := figure.add_subplot(grid[0, :]), fitted, data, table=table, on_grid=across)
    for place, (letter, window) in enumerate(zip("abc", windows, strict=False)):
        draw_series(
            close := figure.add_subplot(grid[1, place]), fitted, data, table=table, window=window, on_grid=within[place]
        )
        close.set(xlabel="", ylabel="" if place else data.columns.y)
        close.set_title(f"close-up {letter}", loc="left", fontsize=9)
        close.tick_params(labelsize=8)
        centre = as_dates(window).mean() if data.columns.dates[0] else window.mean()
        if data.columns.dates[0]:
            close.xaxis.set_major_formatter(ConciseDateFormatter(locator := AutoDateLocator(minticks=2, maxticks=6)))
            close.xaxis.set_major_locator(locator)
        else:
            close.locator_params("x", nbins=3)
            close.ticklabel_format(axis="x", useOffset=False)
        whole.text(centre, 0.98, letter, transform=whole.get_xaxis_transform(), ha="center", va="top", weight="bold")
    return whole


def sample_of_tasks(data: Dataset) -> list[int]:
    return np.unique(np.linspace(0, len(data.columns.tasks) - 1, SHOWN_TASKS).round().astype(int)).tolist()


@styled
def plot_posterior(
    fitted: Fitted, data: Dataset, title: str = "", axes: Axes | None = None, table: pd.DataFrame | None = None
) -> Figure:
    """Training, ID and OOD points, the gap, the mean and its 95% band, and the true model where it is known.

    A series with more rows or cycles than one panel can show gets close-ups of its gaps below.

    Args:
        fitted: What `fit` gave.
        data: What it was fitted to.
        title: Above the figure.
        axes: To draw on, in place of a new figure.
        table: The predictions at the data's rows, where they are at hand.

    >>> kg.plot_posterior(kg.fit(data, RBF()), data).savefig("posterior.png")
    """
    if _has_curves(data) and len(data.columns.tasks) > 1:
        tasks = sample_of_tasks(data)
        figure, all_axes = panels(len(tasks), 2, 5, 2.4)
        for task, panel in zip(tasks, all_axes, strict=True):
            draw_series(panel, fitted, data, task, table=table)
            panel.set_title(data.columns.tasks[task])
        legible(figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7))
        return titled(all_axes[0], title)
    if axes is None and not one_panel(fitted, data):
        axes = _with_close_ups(fitted, data, table)
    elif _has_curves(data):
        draw_series(axes := axes or single(), fitted, data, table=table)
    else:
        _draw_parity(axes := axes or single(), fitted, data, table)
    legend_above(axes)
    return titled(axes, title)
