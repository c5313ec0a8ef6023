"""Figures across runs."""

import warnings

import seaborn as sns
from matplotlib import MatplotlibDeprecationWarning
from matplotlib.figure import Figure

from kernelgap.comparison import METRICS, Ranking
from kernelgap.plots.canvas import BLUE, INK, PURPLE, panels, styled

MAX_METHODS = 40
MAX_DOTS = 2000


@styled
def plot_ranking(ranking: Ranking) -> Figure:
    """Each metric's spread over draws or folds, and the paired differences from the best."""
    table = ranking.table[ranking.table["runs"] > 0].head(MAX_METHODS)
    runs = ranking.runs[ranking.runs["finished"] & ranking.runs["method"].isin(table.index)]
    names = [name for name in METRICS if table[name].notna().any()]
    units = runs.groupby(["method", "unit"])[[f"metrics.{name}" for name in names]].mean().reset_index()
    figure, each = panels(len(names) + 1, 5, 2.9, 0.9 + 0.3 * len(table))
    for axes, name in zip(each, names, strict=False):
        shared = {"x": f"metrics.{name}", "y": "method", "order": table.index, "ax": axes}
        with warnings.catch_warnings(action="ignore", category=MatplotlibDeprecationWarning):  # seaborn's own
            sns.boxplot(units, color=BLUE, fill=False, showfliers=False, width=0.6, linewidth=1, **shared)
        whiskers = axes.get_xlim()  # an outlier must not flatten the axis
        sns.stripplot(units.head(MAX_DOTS), color=BLUE, size=3, alpha=0.5, jitter=False, **shared)
        axes.set(xlabel=name, ylabel="", xlim=whiskers)
    each[-1].axvline(0, color=INK, linewidth=0.8)
    each[-1].errorbar(
        table["difference"], range(len(table)), xerr=table["interval"], fmt="o", color=PURPLE, markersize=4
    )
    each[-1].set(xlabel=f"{ranking.metric} behind best", ylim=each[0].get_ylim())
    edge = 10 * (table["difference"] + table["interval"].fillna(0)).median()
    for place, difference in enumerate(table["difference"]):
        if difference > edge > 0:
            each[-1].set_xlim(-edge / 5, edge)
            each[-1].text(edge, place, f"{difference:.3g} →", ha="right", va="bottom", color=PURPLE)
    for axes in each[1:]:
        axes.set_yticks([])
    figure.suptitle(ranking.data)
    return figure
