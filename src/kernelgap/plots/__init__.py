"""Figures. None of them touches pyplot or the user's Matplotlib settings."""

from kernelgap.data import Dataset
from kernelgap.plots.canvas import png, recycled, styled
from kernelgap.plots.hyperparameters import plot_hyperparameters, plot_lengthscale_curve
from kernelgap.plots.posterior import plot_posterior
from kernelgap.plots.spectra import plot_draws, plot_eigenspectra, plot_spectrum
from kernelgap.posterior import Posterior

__all__ = [
    "figures_of",
    "plot_draws",
    "plot_eigenspectra",
    "plot_hyperparameters",
    "plot_lengthscale_curve",
    "plot_posterior",
    "plot_spectrum",
    "png",
]


@styled
def figures_of(posterior: Posterior, data: Dataset, title: str) -> dict[str, bytes]:
    """Every figure that suits this posterior, as PNG."""
    legend = (data.columns, data.truth is None, bool(len(data.id)), bool(len(data.ood)))
    figures = {
        "posterior.png": plot_posterior(posterior, data, title, recycled("posterior", legend)),
        "hyperparameters.png": None if posterior.process.latent else plot_hyperparameters(posterior, title),
        "spectrum.png": plot_spectrum(posterior, data, title),
    }
    if posterior.curve is not None:
        figures["lengthscale.png"] = plot_lengthscale_curve(posterior.curve, title, recycled("curve", legend))
    return {name: png(figure) for name, figure in figures.items() if figure is not None}
