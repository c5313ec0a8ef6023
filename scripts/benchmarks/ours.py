"""kernelgap's side of each library benchmark."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.measure import Timing, timed
from benchmarks.problems import regression, series
from kernelgap import Inferred, data, fit, score
from kernelgap.inference import Bayes, Optimize
from kernelgap.kernels import FKL, Matern
from kernelgap.models import DCT, GP, Deep
from kernelgap.models.process import Process
from kernelgap.observations import Array, Observations
from kernelgap.runtime.resources import threads


def _training(x: Array, y: Array) -> data.Dataset:
    return data.Dataset(Observations.of(x, y), np.zeros(len(y), int))


def dense(rows: int, dims: int, nu: float | None = 2.5, device: str = "cpu") -> Timing:
    x, y = regression(rows, dims)

    def work() -> float:
        posterior = fit(_training(x, y), Matern(nu), GP(solver="dense"), Optimize(), device=device)
        posterior.predict(x[:200] + 0.1)
        return -posterior.log_evidence().item() / rows

    return timed(work)


def likelihood(rows: int, nu: float) -> Timing:
    process = Process.of(Matern(nu, 50.0, 4.0), GP(0.0, 1.0), Observations.of(*series(rows)))
    values = {name: torch.tensor(each.starts[:, None]) for name, each in process.hyperparameters.items()}
    with threads(rows):
        return timed(lambda: process.log_likelihood(values).item())


def bayes() -> Timing:
    """The answer is the least effective sample size, and the posterior mean of the log lengthscale."""
    prior, dataset = Inferred(median=1.0, spread=2.0), _training(*regression(40, 1))

    def work() -> tuple[float, float]:
        posterior = fit(
            dataset, Matern(2.5, prior, prior), GP(0.0, Inferred(median=0.1, spread=1.0)), Bayes(samples=1000)
        )
        return posterior.diagnostics["ess"], np.log(posterior.samples()["lengthscale"]).mean()

    return timed(work)


def deep(rows: int, target: float) -> Timing:
    """The shortest of a doubling series of fits that reaches the target NLML."""
    dataset = _training(*regression(rows, 1))
    for iterations in (25, 50, 100, 200, 400, 800):
        timing = timed(
            lambda n=iterations: -fit(dataset, Matern(2.5), Deep(), Optimize(iterations=n)).log_evidence().item() / rows
        )
        if timing[1] <= target:
            break
    return timing


def predict(dims: int) -> Timing:
    posterior = fit(_training(*regression(2000, dims)), Matern(2.5, 1.5, 1.0), GP(0.0, 0.2))
    new = regression(100_000, dims)[0]
    return timed(lambda: posterior.predict(new)[["mean", "std_latent"]].abs().mean().tolist())


def dct(rows: int) -> Timing:
    dataset = _training(*series(rows))
    return timed(lambda: score(fit(dataset, Matern(1.5), DCT(), Optimize()), dataset)["nlml_train"])


def scored(name: str, method: str) -> Timing:
    dataset = getattr(data, name)()
    parts = {"fkl": (FKL(), GP(), Bayes()), "bayes": (Matern(), GP(noise_std=0.01), Bayes())}[method]
    return timed(lambda: score(fit(dataset, *parts), dataset)["diag_nlml_ood"])


def fit_file(file: str, formula: str, noise_start: float | None, columns: dict[str, Any]) -> Timing:
    """The answer is the NLML, and the RMSE of any rows that the file holds out."""
    table = pd.read_csv(file)
    model, search = (GP(), Optimize()) if noise_start is None else (GP(None, Inferred(start=noise_start)), Optimize(1))
    dataset = data.from_frame(table, y="y", holdout=data.Holdout("none"), **columns)

    def work() -> tuple[float, float]:
        fitted = fit(dataset, formula, model, search)
        error = fitted.predict(dataset.ood.x)["mean"] - dataset.ood.y if len(dataset.ood) else 0.0
        return -fitted.log_evidence().sum() / len(dataset.train), np.mean(error**2) ** 0.5

    return timed(work)


def default_on_map(file: str) -> Timing:
    """For two inputs, a target and a split. The answer is the RMSE and the coverage."""
    table = pd.read_csv(file)
    dataset = data.from_frame(table, list(table.columns[:2]), table.columns[2], split="split")

    def work() -> tuple[float, float]:
        predicted, y = fit(dataset).predict(dataset.ood.x), dataset.ood.y
        return np.mean((predicted["mean"] - y) ** 2) ** 0.5, np.mean(
            (predicted["lower"] <= y) & (y <= predicted["upper"])
        )

    return timed(work)
