"""The effect of each of several inputs."""

import numpy as np
from matplotlib.figure import Figure

from kernelgap.data import Dataset
from kernelgap.data.columns import as_dates
from kernelgap.methods import Fitted
from kernelgap.methods.effects import means_at, relevance, some_rows, with_column
from kernelgap.observations import Array, Observations
from kernelgap.plots.canvas import INK, PURPLE, panels, styled

MAX_COLUMNS, MAX_LABELS = 12, 12
ROWS, VALUES, RUG = 16, 20, 200


def _values(seen: Array, labelled: bool) -> Array:
    distinct, counts = np.unique(seen[~np.isnan(seen)], return_counts=True)
    if labelled:
        return np.sort(distinct[np.argsort(-counts, kind="stable")[:MAX_LABELS]])
    low, high = np.nanquantile(seen, [0.005, 0.995], method="nearest")  # one stray value must not squeeze the rest
    return np.linspace(low, high, VALUES)


@styled
def plot_effects(fitted: Fitted, data: Dataset, title: str = "") -> Figure | None:
    """The prediction as one column varies, for a few rows and on their average, by how much the columns matter.

    None for one input, and for a map without covariates.

    >>> wide = kg.from_frame(table.assign(a=table["day"] % 2, b=table["day"] % 3), ["day", "a", "b"])
    >>> len(plot_effects(kg.fit(wide, RBF()), wide).axes)
    3
    """
    columns, train = data.columns, data.train
    table = np.hstack([train.x, train.z])
    varies = np.fmax.reduce(table) > np.fmin.reduce(table)
    dims = [dim for dim in range(2 if data.training.is_spatial else 0, len(varies)) if varies[dim]]
    if len(columns.x) == 1 or not dims:
        return None
    quick = fitted.sketch
    dims = [dims[place] for place in np.argsort(-relevance(quick, dims), kind="stable")[:MAX_COLUMNS]]
    rows, values = (
        some_rows(fitted, ROWS),
        {dim: _values(table[:, dim], bool(columns.described[dim].labels)) for dim in dims},
    )
    asked = [with_column(rows, dim, value) for dim in dims for value in values[dim]]
    means = means_at(quick, Observations.joined(asked)).reshape(-1, len(rows))
    figure, all_axes = panels(len(dims), 4 if len(dims) > 6 else 3, 2.9, 2.3)
    ends = np.cumsum([len(values[dim]) for dim in dims])
    for axes, dim, curves in zip(all_axes, dims, np.split(means, ends[:-1]), strict=True):
        column = columns.described[dim]
        shown = as_dates if column.date else np.asarray
        x = np.arange(len(curves)) if column.labels else shown(values[dim])
        axes.plot(x, curves, color=PURPLE, alpha=0.15, linewidth=0.8)
        axes.plot(x, curves.mean(1), "o" if column.labels else "-", color=PURPLE, linewidth=2)
        if column.labels:
            names = [column.labels[int(label)][:14] for label in values[dim]]
            axes.set_xticks(x, names, rotation=45 if sum(map(len, names)) > 18 else 0, ha="center")
        else:
            seen = table[:: 1 + len(table) // RUG, dim]
            seen = seen[(seen >= values[dim][0]) & (seen <= values[dim][-1])]
            axes.plot(
                shown(seen), np.full(len(seen), 0.02), "|", color=INK, alpha=0.3, transform=axes.get_xaxis_transform()
            )
        axes.sharey(all_axes[0])
        axes.set(xlabel=column.name)
        axes.tick_params(labelsize=8)
    averages = means.mean(1)
    all_axes[0].set_ylim(np.array([averages.min(), averages.max()]) + np.array([-0.3, 0.3]) * (np.ptp(averages) or 1.0))
    figure.supylabel(f"predicted {columns.y}", fontsize=10)
    figure.suptitle(title, fontsize=11)
    return figure
