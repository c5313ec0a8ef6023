"""One run: load, build, infer, score, plot."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelgap import plots
from kernelgap.data import Dataset
from kernelgap.data.writing import as_csv, beside
from kernelgap.evaluation.predictions import predictions
from kernelgap.evaluation.scores import scores
from kernelgap.library.fitting import fit
from kernelgap.methods import Fitted, storage
from kernelgap.methods.building import Config, Experiment
from kernelgap.observations import Array
from kernelgap.runtime.resources import threads
from kernelgap.spectra import decay_rate, fitted_eigenspectrum, spectrum_table


@dataclass(frozen=True)
class Result:
    metrics: dict[str, float]
    artifacts: dict[str, bytes]
    notes: tuple[str, ...]
    tags: dict[str, str]


def run(experiment: Experiment, data: Dataset, config: Config, title: str) -> Result:
    started = time.perf_counter()
    fitted = fit(data, method=experiment.method, seed=experiment.seed)
    metrics = {"seconds.fit": time.perf_counter() - started, "rows_dropped": data.dropped}
    with threads(fitted.core.threaded_rows):
        table = predictions(fitted, data)
        overall, by_task = scores(fitted, data, table)
        metrics |= overall | fitted.diagnostics | {"outliers": table["outlier"].sum()}
        metrics |= {f"fit.{name}": value for name, value in fitted.hyperparameters.items()}
        for name, (lower, upper) in fitted.intervals().items():
            if {"period", "rho", "period_length"} & set(name.split(".")):
                metrics |= {f"fit.{name}_lower": lower, f"fit.{name}_upper": upper}
        figures, tables = plots.figures_of(fitted, data, table, title), _tables(fitted, data, table, by_task)
        if experiment.decay_rate:
            metrics["fit.decay_rate"] = decay_rate(eigenvalues := fitted_eigenspectrum(fitted))
            tables["eigenspectrum.csv"] = pd.DataFrame(
                {"index": np.arange(len(eigenvalues)) + 1, "eigenvalue": eigenvalues}
            )
            figures["eigenspectrum.png"] = plots.png(plots.plot_eigenspectra({title: eigenvalues}))
    if data.unused:
        metrics["rows_unused"] = data.unused
    files = {name: as_csv(frame).encode() for name, frame in tables.items()}
    files[storage.FILE] = storage.dump(fitted, config)
    tags = fitted.tags | {"found": "\n".join(fitted.findings)}
    return Result(metrics, figures | files, data.notes + fitted.notes, tags)


def _tables(fitted: Fitted, data: Dataset, table: pd.DataFrame, by_task: dict[str, Array]) -> dict[str, pd.DataFrame]:
    columns = data.columns
    errors = {columns.y_err: data.rows.y_err} if columns.y_err else {}  # without them, `std` could not be had again
    tasks = pd.DataFrame({columns.task: columns.tasks})
    tables = {
        "predictions.csv": beside(columns.inputs(data.rows).assign(**errors), table),
        "hyperparameters.csv": fitted.summary().reset_index(),
        "lengthscale.csv": getattr(fitted.core, "curve", None),
        "tasks.csv": beside(tasks, pd.DataFrame(by_task)) if columns.task else None,
        "spectrum.csv": spectrum_table(fitted),
    }
    return {name: frame for name, frame in tables.items() if frame is not None}
