"""Figures. None of them touches pyplot or the user's Matplotlib settings."""

import pandas as pd

from kernelgap.data import Dataset
from kernelgap.methods import Fitted
from kernelgap.plots.canvas import png, styled
from kernelgap.plots.components import plot_components
from kernelgap.plots.effects import plot_effects
from kernelgap.plots.hyperparameters import plot_hyperparameters, plot_lengthscale_curve
from kernelgap.plots.maps import plot_map
from kernelgap.plots.phase import plot_phase
from kernelgap.plots.posterior import one_panel, plot_posterior
from kernelgap.plots.recycling import recycled
from kernelgap.plots.spectra import plot_draws, plot_eigenspectra, plot_spectrum

__all__ = [
    "plot_components",
    "plot_draws",
    "plot_effects",
    "plot_eigenspectra",
    "plot_hyperparameters",
    "plot_lengthscale_curve",
    "plot_map",
    "plot_phase",
    "plot_posterior",
    "plot_spectrum",
    "png",
]


@styled
def figures_of(fitted: Fitted, data: Dataset, table: pd.DataFrame, title: str) -> dict[str, bytes]:
    """Every figure that suits this fit, as PNG. `table` holds its predictions."""
    legend, files = (repr(data.columns), data.truth is None, bool(len(data.id)), bool(len(data.ood))), {}
    if plain := one_panel(fitted, data) and not fitted.outliers().any():
        files["posterior.png"] = recycled("posterior", legend).png(
            lambda axes: plot_posterior(fitted, data, title, axes, table)
        )
    if (curve := getattr(fitted.core, "curve", None)) is not None:
        files["lengthscale.png"] = recycled("curve", legend).png(
            lambda axes: plot_lengthscale_curve(curve, title, axes)
        )
    figures = {
        "posterior.png": None if plain else plot_posterior(fitted, data, title, table=table),
        "components.png": plot_components(fitted, data, title),
        "phase.png": plot_phase(fitted, data, title),
        "map.png": plot_map(fitted, data, title, table),
        "effects.png": plot_effects(fitted, data, title),
        "hyperparameters.png": plot_hyperparameters(fitted, title),
        "spectrum.png": plot_spectrum(fitted, data, title),
    }
    return files | {name: png(figure) for name, figure in figures.items() if figure is not None}
