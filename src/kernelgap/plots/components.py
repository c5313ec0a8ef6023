"""What each term of a sum explains."""

import numpy as np
from matplotlib.figure import Figure

from kernelgap.data import Dataset
from kernelgap.data.columns import as_dates
from kernelgap.methods import Fitted
from kernelgap.plots.canvas import PURPLE, panels, styled

MAX_ROWS = 3000
MAX_TERMS = 12
MAX_LABELS = 30


@styled
def plot_components(fitted: Fitted, data: Dataset, title: str = "") -> Figure | None:
    """Each term's mean and 95% band at the first task's rows, against its first column. None unless it is a sum.

    >>> [axes.get_title("left") for axes in plot_components(kg.fit(data, RBF() + Periodic()), data).axes]
    ['rbf', 'periodic']
    """
    rows = data.rows[data.rows.task == 0]
    if len(rows) > MAX_ROWS:  # at random, since an even stride could alias a cycle
        rows = rows[np.random.default_rng(0).choice(len(rows), MAX_ROWS, replace=False)]
    if not (components := list(fitted.components(rows).items())[:MAX_TERMS]):
        return None
    y_name = data.columns.y if fitted.on_own_scale(rows) is rows else f"warped {data.columns.y}"
    figure, all_axes = panels(len(components), 1 if len(components) <= 4 else 2, 8 if len(components) <= 4 else 5, 1.9)
    for axes, (name, (dim, distribution)) in zip(all_axes, components, strict=True):
        column, values = data.columns.described[dim], np.hstack([rows.x, rows.z])[:, dim]
        order = np.argsort(values, kind="stable")[: np.isfinite(values).sum()]
        x = as_dates(values[order]) if column.date else values[order]
        mean, width = distribution.mean[order], 1.96 * distribution.std[order]
        # A term of several columns is no curve along one of them.
        spread_at_one_value = np.abs(np.diff(mean))[np.diff(values[order]) == 0].max(initial=0) > 1e-6 * np.ptp(mean)
        jagged = len(data.columns.x) > 1 and np.abs(np.diff(mean)).mean() > np.ptp(mean) / 20
        if column.labels or spread_at_one_value or jagged:
            axes.vlines(x, mean - width, mean + width, color=PURPLE, alpha=0.15, linewidth=0.8)
            axes.plot(x, mean, "o", color=PURPLE, markersize=3, markeredgewidth=0)
        else:
            axes.fill_between(x, mean - width, mean + width, color=PURPLE, alpha=0.2, linewidth=0)
            axes.plot(x, mean, color=PURPLE, linewidth=1.2 if len(order) < 500 else 0.7)
        if 0 < len(column.labels) <= MAX_LABELS:
            axes.set_xticks(range(len(column.labels)), column.labels)
        axes.set(xlabel=column.name, ylabel=y_name)
        axes.set_title(name, loc="left")
    task = f" (task {data.columns.tasks[0]})" if len(data.columns.tasks) > 1 else ""
    figure.suptitle(title + task, fontsize=11)
    return figure
