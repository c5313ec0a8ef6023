"""Spectral densities, their kernels, and eigenspectra."""

from collections.abc import Mapping

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernelgap.data import Dataset
from kernelgap.methods import Fitted
from kernelgap.models.distributions import TAIL
from kernelgap.observations import Array, Scales
from kernelgap.plots.canvas import BLUE, PURPLE, log_scale, panels, styled
from kernelgap.plots.posterior import sample_of_tasks
from kernelgap.spectra import SLOPE_INDICES, Spectra, decay_rate, posterior_spectra

DECADES_SHOWN = 8
MAX_ROWS = 4


def _band(axes: Axes, x: Array, draws: Array) -> None:
    axes.plot(x, np.median(draws, 0), color=PURPLE, linewidth=1.2, label="posterior median")
    if len(draws) > 1:
        axes.fill_between(
            x, *np.quantile(draws, [TAIL, 1 - TAIL], axis=0), color=PURPLE, alpha=0.2, linewidth=0, label="95% band"
        )


def _density_axes(axes: Axes, density: Array, unit: str) -> None:
    log_scale(axes, "y")
    top = density.max()
    axes.set(
        xlabel=f"frequency (cycles per {unit})",
        ylabel="spectral density",
        ylim=(max(density.min() / 10, top / 10**DECADES_SHOWN), 5 * top),
    )


@styled
def plot_spectrum(fitted: Fitted, data: Dataset, title: str = "") -> Figure | None:
    """The posterior over spectra and over kernels, for a few tasks or inputs. None unless the kernel is spectral.

    >>> len(plot_spectrum(kg.fit(data, SpectralMixture(1)), data).axes)
    2
    """
    columns = data.columns
    shown = [(task, dim) for task in sample_of_tasks(data) for dim in range(len(columns.x))][:MAX_ROWS]
    if posterior_spectra(fitted) is None:
        return None
    figure, all_axes = panels(2 * len(shown), 2, 5, 3 if len(shown) == 1 else 2.2)
    for (task, dim), left, right in zip(shown, all_axes[::2], all_axes[1::2], strict=True):
        spectra = posterior_spectra(fitted, task, dim)
        assert spectra is not None
        _band(left, spectra.frequency, spectra.density)
        _band(right, spectra.lag, spectra.covariance)
        if data.truth is not None:
            truth, lags = data.truth.kernel, torch.tensor(spectra.lag[:, None])
            with torch.no_grad():
                if truth.stationary:
                    right.plot(
                        spectra.lag, truth.at_lags(lags)(truth.starts())[0], color=BLUE, linewidth=1, label="truth"
                    )
                on_data = truth.for_data(scales := Scales.of(data.train))
                if known := Spectra.of(on_data, on_data.starts(), scales):
                    left.plot(known.frequency, known.density[0], color=BLUE, linewidth=1)
        unit = "day" if columns.dates[dim] else f"unit of {columns.x[dim]}"
        _density_axes(left, np.median(spectra.density, 0), unit)
        right.set(xlabel=f"lag ({'days' if columns.dates[dim] else columns.x[dim]})", ylabel="covariance")
        left.set_title(columns.tasks[task], loc="left")
    figure.legend(*all_axes[1].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(title, fontsize=11)
    return figure


@styled
def plot_draws(spectra: Spectra, x: Array, functions: Array, title: str = "") -> Figure:
    """Draws of spectra, of their kernels, and of functions, one colour a draw.

    >>> spectra, functions = prior_draws(FKL(), x := np.arange(30.0), count=2)
    >>> len(plot_draws(spectra, x, functions).axes)
    3
    """
    figure, (left, middle, right) = panels(3, 3, 3.6, 2.6)
    left.plot(spectra.frequency, spectra.density.T, linewidth=0.9)
    _density_axes(left, spectra.density, "unit of x")
    middle.plot(spectra.lag, spectra.covariance.T, linewidth=0.9)
    middle.set(xlabel="lag", ylabel="covariance")
    right.plot(x, functions.T, linewidth=0.9)
    right.set(xlabel="x", ylabel="f(x)")
    figure.suptitle(title, fontsize=11)
    return figure


@styled
def plot_eigenspectra(spectra: Mapping[str, Array], title: str = "") -> Figure:
    """Each spectrum relative to its largest eigenvalue, with its decay rate in the legend.

    >>> len(plot_eigenspectra({"rough": eigenspectrum(Matern(nu=0.5), x=np.arange(20.0))}).axes[0].lines)
    1
    """
    figure, (axes,) = panels(1, 1, 8, 3.6)
    log_scale(axes, "xy")
    for name, eigenvalues in spectra.items():
        leading = eigenvalues[:SLOPE_INDICES]
        axes.plot(
            np.arange(len(leading)) + 1, leading / leading[0], label=f"{name} (rate {decay_rate(eigenvalues):.1f})"
        )
    axes.set(xlabel="index", ylabel="eigenvalue / largest", title=title)
    figure.legend(loc="outside lower center", ncols=min(4, len(spectra)))
    return figure
