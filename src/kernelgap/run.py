"""One run: load, build, infer, score, plot."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelgap import plots, stored
from kernelgap.build import Config, Experiment
from kernelgap.data.dataset import SPLITS, Dataset
from kernelgap.data.writing import as_csv, beside
from kernelgap.fitting import infer
from kernelgap.metrics import score, score_tasks
from kernelgap.posterior import Posterior
from kernelgap.resources import threads
from kernelgap.spectra import decay_rate, fitted_eigenspectrum, spectrum_table


@dataclass(frozen=True)
class Result:
    metrics: dict[str, float]
    artifacts: dict[str, bytes]
    notes: tuple[str, ...]
    saw_test_data: bool


def run(experiment: Experiment, data: Dataset, config: Config, title: str) -> Result:
    process = experiment.prepare(data)
    for solver, _ in process.plan:
        solver.compile(process.kernel)
    started = time.perf_counter()
    posterior = infer(process, experiment.inference, data, experiment.seed)
    seconds = time.perf_counter() - started
    with threads(posterior.process.longest):
        metrics = score(posterior, data) | posterior.diagnostics | {"seconds.fit": seconds}
        metrics |= {f"fit.{name}": value for name, value in posterior.hyperparameters.items()}
        figures, tables = plots.figures_of(posterior, data, title), _tables(posterior, data)
        if experiment.decay_rate:
            metrics["fit.decay_rate"] = decay_rate(eigenvalues := fitted_eigenspectrum(posterior))
            tables["eigenspectrum.csv"] = pd.DataFrame(
                {"index": np.arange(len(eigenvalues)) + 1, "eigenvalue": eigenvalues}
            )
            figures["eigenspectrum.png"] = plots.png(plots.plot_eigenspectra({title: eigenvalues}))
    artifacts = (
        figures
        | {name: as_csv(table).encode() for name, table in tables.items()}
        | {stored.FILE: stored.dump(posterior, data, config)}
    )
    counts = {"rows_dropped": data.dropped} | ({"rows_unused": data.unused} if data.unused else {})
    return Result(metrics | counts, artifacts, data.notes + posterior.notes, posterior.saw_test_data)


def _tables(posterior: Posterior, data: Dataset) -> dict[str, pd.DataFrame]:
    rows, columns = data.rows, data.columns
    predicted = posterior.predict(rows.x, rows.task, rows.y_err, interval=False)
    results = pd.DataFrame({"y": rows.y, "split": pd.Categorical.from_codes(data.split, SPLITS), **predicted})
    errors = {columns.y_err: rows.y_err} if columns.y_err else {}  # without them, `std` could not be had again
    tables = {
        "predictions.csv": beside(columns.inputs(rows).assign(**errors), results),
        "lengthscale.csv": posterior.curve,
        "tasks.csv": score_tasks(posterior, data).reset_index() if columns.task else None,
        "spectrum.csv": spectrum_table(posterior, columns),
    }
    return {name: table for name, table in tables.items() if table is not None}
