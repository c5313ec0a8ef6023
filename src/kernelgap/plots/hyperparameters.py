"""What inference learned of the hyperparameters."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernelgap.methods import Fitted
from kernelgap.plots.canvas import (
    BLUE,
    GREEN,
    INK,
    ORANGE,
    PURPLE,
    legend_above,
    log_scale,
    panels,
    rounded_out,
    single,
    styled,
    titled,
)

CURVES = {"nlml_train": PURPLE, "nlml_{}": GREEN, "diag_nlml_{}": ORANGE, "rmse_{}": BLUE}
MAX_HISTOGRAMS = 24


@styled
def plot_lengthscale_curve(curve: pd.DataFrame, title: str = "", axes: Axes | None = None) -> Figure:
    """The paper's Figure 3. The metrics differ in unit and range, so each is drawn as its excess over its best.

    >>> len(plot_lengthscale_curve(kg.fit(data, RBF(), inference=Lengthscale(points=5)).curve).axes[0].lines)
    4
    """
    axes = axes or single()
    name = next(column for column in curve if column.startswith("lengthscale"))
    lengthscale = curve[name].to_numpy()
    log_scale(axes, "x")
    for template, colour in CURVES.items():
        if (metric := template.format("ood" if "nlml_ood" in curve else "id")) in curve:
            values = curve[metric].to_numpy()
            with np.errstate(divide="ignore", invalid="ignore"):
                excess = np.log(values / values.min()) if metric.startswith("rmse") else values - values.min()
            axes.plot(lengthscale, excess, color=colour, marker="o", markevery=[values.argmin()], label=metric)
    ends = np.log10(lengthscale[[0, -1]]) + np.array([-0.05, 0.05])
    axes.set(xlabel=name, ylabel="above its best (nats; log RMSE)", xlim=10 ** rounded_out(*ends), ylim=(-0.15, 5))
    legend_above(axes)
    return titled(axes, title)


@styled
def plot_hyperparameters(fitted: Fitted, title: str = "") -> Figure | None:
    """A histogram of each sampled hyperparameter, with its median. None if none was sampled.

    >>> len(plot_hyperparameters(kg.fit(data, RBF(), inference=Bayes(samples=20))).axes)
    4
    """
    samples = [(name, values) for name, values in fitted.samples().items() if np.ptp(values) > 0][:MAX_HISTOGRAMS]
    if not samples:
        return None
    figure, all_axes = panels(len(samples), 4, 2.4, 2, tidy=False)  # margins would double a small run's time
    width, height = figure.get_size_inches()
    figure.subplots_adjust(0.3 / width, 0.55 / height, 1 - 0.3 / width, 1 - 0.5 / height, 0.2, 0.5)
    for axes, (name, values) in zip(all_axes, samples, strict=True):
        wide = values.min() > 0 and values.max() > 5 * values.min()
        if wide:
            log_scale(axes, "x")
        edges = (np.geomspace if wide else np.linspace)(values.min(), values.max(), 21)
        axes.stairs(np.histogram(values, edges)[0], edges, fill=True, color=BLUE, alpha=0.7)
        axes.axvline(np.median(values), color=INK, linewidth=1)
        axes.set(xlabel=name, yticks=[])
        axes.tick_params(labelsize=8)
        if not wide:
            axes.locator_params("x", nbins=3)
        axes.spines["left"].set_visible(False)
    figure.suptitle(title, fontsize=11)
    return figure
