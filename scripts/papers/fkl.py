"""The panels of the FKL poster."""

from dataclasses import replace
from functools import partial

import numpy as np
import yaml
from matplotlib.figure import Figure

from kernelgap import data as datasets
from kernelgap.cli.main import CONF
from kernelgap.errors import DataError
from kernelgap.kernels import FKL
from kernelgap.models.process import take
from kernelgap.plots import plot_draws, plot_posterior, plot_spectrum
from kernelgap.spectra import posterior_spectra, prior_draws
from papers.studies import figure, fitted, posteriors, runs

METHODS = {"fkl": "FKL", "spectral_mixture": "spectral mixture", "rbf": "RBF", "matern52": "Matérn-5/2"}
DATASETS = ("sinc", "two_peaks", "quasi_periodic", "airline")
DRAWS = 4


def stations_can_be_downloaded() -> bool:
    try:
        datasets.ushcn(yaml.safe_load((CONF / "dataset" / "ushcn.yaml").read_text())["stations"][:1])
    except DataError:
        return False
    return True


@figure("fkl-prior")
def prior() -> Figure:
    x = np.linspace(-7, 7, 150)
    spectra, functions = prior_draws(FKL(level=1e-3, slope=2.0, latent_std=2.0), x, DRAWS)
    return plot_draws(spectra, x, functions, "Prior draws of spectra, kernels and functions")


@figure("fkl-posterior", "extrapolation")
def posterior() -> Figure:
    whole, data = fitted(runs("extrapolation", dataset="quasi_periodic", kernel="fkl", seed=0))
    posterior, x = whole.posterior, data.rows.x[:, 0]
    chosen = np.linspace(0, len(posterior) - 1, DRAWS).astype(int)
    functions = np.stack([whole.with_posterior(posterior.setting(at)).draw(x, 1, at)[:, 0] for at in chosen])
    spectra = posterior_spectra(whole.with_posterior(replace(posterior, values=take(posterior.values, chosen))))
    return plot_draws(spectra, x, functions, "Posterior draws on quasi_periodic, whose data lie in [-5, 5]")


@figure("fkl-recovery", "recovery")
def recovery() -> Figure:
    return plot_spectrum(*fitted(runs("recovery", seed=0)), "Recovering two peaks")


def against_rivals(dataset: str) -> Figure:
    found = {name: runs("extrapolation", dataset=dataset, kernel=kernel, seed=0) for kernel, name in METHODS.items()}
    return posteriors({f"{name}: RMSE {each['rmse_ood'].item():.3g}": each for name, each in found.items()}, height=2.2)


for _dataset in DATASETS:
    figure(f"fkl-{_dataset}", "extrapolation")(partial(against_rivals, _dataset))


@figure("fkl-precipitation", "precipitation")
def precipitation() -> Figure:
    forecast, data = fitted(runs("precipitation", kernel="fkl"))
    return plot_posterior(
        forecast, data, f"Mean precipitation on wet days (mm), at 6 of {len(data.columns.tasks)} stations"
    )
