"""Held-out rows across runs: scores against the distance from the data, and calibration."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kernelgap.evaluation.layout import Layout
from kernelgap.evaluation.ranking import NOMINAL_COVERAGE
from kernelgap.evaluation.reach import Reach
from kernelgap.plots.canvas import BLUE, GREEN, INK, PALETTE, RED, Picture, log_scale, panels, styled

GREY = "#cccccc"
LEAST_SKILL = -1.0  # twice the rival's error; the curves go on past the edge
LEVELS = np.linspace(0, 1, 41)


def _mark_beyond(axes: Axes, x: pd.Series, values: pd.Series) -> None:
    low, high = axes.get_ylim()
    for beyond, marker in ((values < low, "v"), (values > high, "^")):
        axes.plot(x[beyond], values[beyond].clip(low, high), marker, color=BLUE, markersize=5, clip_on=not beyond.any())


@styled
def plot_by_distance(reach: Reach, methods: list[str], layout: Layout) -> Figure:
    """A column for each method, on the scales of all. The others are grey, and where it can be trusted is shaded."""
    curves, names = reach.curves, [name for name in ("rmse", "coverage", "skill", "regret") if name in reach.curves]
    size, unit = layout.unit(curves["reach"].max())
    figure = Picture((0.9 + min(3.2 * len(methods), 9.9), 0.6 + 1.6 * len(names)), layout="constrained")
    grid = figure.subplots(len(names), len(methods), sharex=True, sharey="row", squeeze=False)
    nearest, farthest = curves["distance"].min() / size, curves["reach"].max() / size
    is_wide = farthest > 20 * nearest > 0
    left = nearest / 1.3 if is_wide else 0
    by_method = {name: curves[name].unstack(0) for name in ("distance", *names)}
    for column, method in zip(grid.T, methods, strict=True):
        own, trusted = curves.loc[method], reach.limits(method).trusted / size
        x = own["distance"] / size
        for axes, name in zip(column, names, strict=True):
            axes.plot(
                by_method["distance"] / size,
                by_method[name],
                ".-",
                color=GREY,
                linewidth=0.7,
                markersize=3,
            )
            axes.fill_between(x, own[f"{name}_lower"], own[f"{name}_upper"], color=BLUE, alpha=0.2, linewidth=0)
            axes.vlines(x, own[f"{name}_lower"], own[f"{name}_upper"], color=BLUE, alpha=0.4, linewidth=1)
            axes.plot(x, own[name], "o-", color=BLUE, markersize=3, linewidth=1.4, zorder=3)
            if trusted > 0:
                axes.axvspan(left, trusted, color=GREEN, alpha=0.09, linewidth=0)
            axes.tick_params(labelsize=8)
        column[0].set_title(textwrap.fill(method, 20, max_lines=3), fontsize=10)
        column[1].axhline(NOMINAL_COVERAGE, color=INK, linewidth=0.8, linestyle=":")
        column[1].plot(x[~own["holds"]], own["coverage"][~own["holds"]], "X", color=RED, markersize=7, zorder=4)
        for axes in column[2:]:
            axes.axhline(0, color=INK, linewidth=0.8, linestyle=":")
    error, coverage, skill, *regrets = grid[:, 0]
    for regret in regrets:
        top = max(0.5, 3 * curves["regret"].groupby("method").max().median())
        regret.set(ylim=(-top / 6, top), ylabel="regret against\nthe true model")
    if is_wide:
        log_scale(error, "x")
    else:
        error.locator_params("x", nbins=3)
    # One wild method must not flatten the rest.
    highest = min(curves["rmse"].max(), 3 * curves["rmse"].groupby("method").max().median())
    error.set(xlim=(left, 1.03 * farthest or 1), ylim=(0, 1.2 * highest or 1))
    error.set_ylabel(textwrap.fill(f"RMSE of {layout.y}", 22, max_lines=2))
    coverage.set(ylim=(min(0.6, curves["coverage"].min() - 0.05), 1.02), ylabel="inside the\n95% interval")
    coverage.yaxis.set_major_formatter(PercentFormatter(1, 0))
    skills = curves["skill"].replace(-np.inf, np.nan).fillna(0).clip(lower=LEAST_SKILL)
    skill.set(ylim=(skills.min() - 0.12, min(1, skills.max() + 0.15)), ylabel=f"skill over\n{reach.rival[:22]}")
    for column, method in zip(grid.T, methods, strict=True):
        for axes, name in zip(column, names, strict=True):
            _mark_beyond(axes, curves.loc[method, "distance"] / size, curves.loc[method, name])
    figure.supxlabel(f"distance from the training data ({unit})", fontsize=10)
    return figure


@styled
def plot_calibration(rows: pd.DataFrame, methods: list[str]) -> Figure:
    """How often each central interval held its value. Below the diagonal is overconfident."""
    figure, (whole, tail) = panels(2, 2, 5.2, 2.9)
    for place, method in enumerate(methods):
        outness = np.sort(2 * np.abs(rows["cdf"][rows["method"] == method] - 0.5))
        style = {"color": PALETTE[place % len(PALETTE)], "linestyle": "-" if place < len(PALETTE) else "--"}
        for axes, levels in ((whole, LEVELS), (tail, 0.8 + 0.195 * LEVELS)):
            held = np.searchsorted(outness, levels) / len(outness)
            label = textwrap.fill(method, 30, max_lines=2) if axes is whole else "_"
            axes.plot(levels, held, linewidth=1.1 if place else 2.4, label=label, **style)  # type: ignore[arg-type]
    for axes, least in ((whole, 0), (tail, 0.8)):
        axes.plot([least, 1], [least, 1], color=INK, linewidth=1, linestyle=":", zorder=3)
        axes.set(xlabel="stated level of the interval")
        axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, 0))
    whole.set_ylabel("values inside it")
    tail.set_ylim(max(0.5, tail.get_ylim()[0]), 1.005)
    figure.legend(loc="outside right center")
    return figure
