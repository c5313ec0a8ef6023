"""Figures across runs."""

import warnings

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import MatplotlibDeprecationWarning
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernelgap.evaluation.formats import loss_name
from kernelgap.evaluation.ranking import METRICS, Ranking
from kernelgap.plots.canvas import BLUE, INK, PURPLE, RED, panels, styled

MAX_METHODS = 40
REACH = 3  # an axis grows by up to this many times the whiskers' span to take in the points beyond them


def _draw_spread(axes: Axes, values: pd.Series, methods: pd.Series, order: pd.Index) -> None:
    """Every point is drawn. One that would flatten the axis stands at its edge, with its value."""
    with warnings.catch_warnings(action="ignore", category=MatplotlibDeprecationWarning):  # seaborn's own
        sns.boxplot(
            x=values, y=methods, order=order, ax=axes, color=BLUE, fill=False, showfliers=False, width=0.6, linewidth=1
        )
    low, high = axes.get_xlim()
    near = values.between(low - REACH * (high - low), high + REACH * (high - low))
    low, high = min(low, values[near].min()), max(high, values[near].max())
    margin, places = (high - low) / 20, pd.Series(order.get_indexer(methods), methods.index)
    axes.plot(values[near], places[near], "o", color=BLUE, markersize=3, markeredgewidth=0, alpha=0.5)
    for beyond, edge, marker, side in (
        (values < low, low - margin, "<", "left"),
        (values > high, high + margin, ">", "right"),
    ):
        for place, far in values[beyond].groupby(places):
            axes.plot(np.full(len(far), edge), np.full(len(far), place), marker, color=RED, markersize=5, clip_on=False)
            worst = f"{far.min() if side == 'left' else far.max():.3g}"
            label = worst if len(far) == 1 else f"{len(far)} runs, to {worst}"
            axes.text(edge, place - 0.12, label, ha=side, va="bottom", color=RED, fontsize=8)
    axes.set(xlabel=str(values.name).removeprefix("metrics."), ylabel="", xlim=(low - margin, high + margin))


def _draw_differences(axes: Axes, table: pd.DataFrame, metric: str) -> None:
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.errorbar(table["difference"], range(len(table)), xerr=table["interval"], fmt="o", color=PURPLE, markersize=4)
    axes.set(xlabel=f"{loss_name(metric)}\nbehind best")
    edge = 10 * (table["difference"] + table["interval"].fillna(0)).median()
    if table["difference"].max() > edge > 0:
        axes.set_xlim(min(-edge / 5, 1.1 * table["difference"].min()), edge)
        for place in np.flatnonzero(table["difference"] > edge).tolist():
            axes.text(edge, place, f"{table['difference'].iloc[place]:.3g} →", ha="right", va="bottom", color=PURPLE)


@styled
def plot_ranking(ranking: Ranking) -> Figure:
    """Each metric's spread over draws or folds, and the paired differences from the best."""
    finished = ranking.table[ranking.table["runs"] > 0]
    table = finished.head(MAX_METHODS)
    runs = ranking.runs[ranking.runs["finished"] & ranking.runs["method"].isin(table.index)]
    names = [f"metrics.{name}" for name in dict.fromkeys([*METRICS, ranking.metric]) if table[name].notna().any()]
    units = runs.groupby(["method", "unit"])[names].mean().reset_index()
    figure, all_axes = panels(len(names) + 1, 6, 2.9, 1.1 + 0.35 * len(table))
    for axes, name in zip(all_axes, names, strict=False):
        _draw_spread(axes, units[name], units["method"], table.index)
    _draw_differences(all_axes[-1], table, ranking.metric)
    for axes in all_axes:
        axes.set_ylim(len(table) - 0.5, -0.6)
    for axes in all_axes[1:]:
        axes.set_yticks([])
    figure.suptitle(
        ranking.data + (f" (the best {len(table)} of {len(finished)})" if len(finished) > len(table) else "")
    )
    return figure
