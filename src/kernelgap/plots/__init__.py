"""Figures. None of them touches pyplot or the user's Matplotlib settings."""

from kernelgap.data import Dataset
from kernelgap.plots.canvas import png, styled
from kernelgap.plots.hyperparameters import plot_hyperparameters, plot_lengthscale_curve
from kernelgap.plots.posterior import one_panel, plot_posterior
from kernelgap.plots.recycling import recycled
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
    files = (
        {"posterior.png": recycled("posterior", legend).png(lambda axes: plot_posterior(posterior, data, title, axes))}
        if one_panel(data)
        else {}
    )
    if (curve := posterior.curve) is not None:
        files["lengthscale.png"] = recycled("curve", legend).png(
            lambda axes: plot_lengthscale_curve(curve, title, axes)
        )
    figures = {
        "posterior.png": None if one_panel(data) else plot_posterior(posterior, data, title),
        "hyperparameters.png": plot_hyperparameters(posterior, title),
        "spectrum.png": plot_spectrum(posterior, data, title),
    }
    return files | {name: png(figure) for name, figure in figures.items() if figure is not None}
