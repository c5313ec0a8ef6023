"""The four metrics and their companions. Each is per point, in the data's units, on noisy observations."""

import numpy as np
import pandas as pd

from kernelgap.data.dataset import TRAIN, Dataset
from kernelgap.errors import KernelgapError
from kernelgap.evaluation.predictions import predictions
from kernelgap.methods import Fitted
from kernelgap.models.posterior import SINGULAR
from kernelgap.observations import Array

HELD_OUT = ("ood", "id")


def pointwise(table: pd.DataFrame, group: Array, groups: int) -> dict[str, Array]:
    """The metrics that need only the table of predictions, for each numbered group of its rows."""
    y, mean, lower, upper = (table[name].to_numpy() for name in ("y", "mean", "lower", "upper"))
    terms = {
        "diag_nlml": -table["log_density"].to_numpy(),
        "rmse": (mean - y) ** 2,
        "coverage": (lower <= y) & (y <= upper),
        "crps": table["crps"].to_numpy(),
        "width": upper - lower,
    }
    means = {name: np.bincount(group, term, groups) / _counts(group, groups) for name, term in terms.items()}
    return means | {"rmse": np.sqrt(means["rmse"])}


def _counts(group: Array, groups: int) -> Array:
    counts = np.bincount(group, minlength=groups)
    return np.where(counts > 0, counts, np.nan)


def scores(fitted: Fitted, data: Dataset, table: pd.DataFrame) -> tuple[dict[str, float], dict[str, Array]]:
    """Every metric that the method has and whose split has rows: over all rows, and by task."""
    overall, by_task, tasks = dict[str, float](), dict[str, Array](), len(data.columns.tasks)

    def per_point(name: str, total: float, of_tasks: Array, task: Array) -> None:
        overall[name] = -total / len(task)
        by_task[name] = -of_tasks / _counts(task, tasks)

    if (evidence := fitted.log_evidence()) is not None:
        per_point("nlml_train", evidence.sum(), evidence, fitted.training.rows.task)
    for split in HELD_OUT:
        if len(rows := getattr(data, split)):
            if (joint := fitted.log_joint(rows)) is not None:
                per_point(f"nlml_{split}", *joint, rows.task)
            own = table[table["split"] == split]
            overall |= {f"{name}_{split}": metric[0] for name, metric in pointwise(own, 0 * rows.task, 1).items()}
            by_task |= {f"{name}_{split}": metric for name, metric in pointwise(own, rows.task, tasks).items()}
    if len(data.ood) and "regret" in table:
        overall["regret_ood"] = table["regret"][table["split"] == "ood"].mean(skipna=False)
    if broken := [name for name, value in overall.items() if not np.isfinite(value)]:
        raise KernelgapError(f"{broken[0]} is not finite. {SINGULAR}")
    return {name: float(value) for name, value in overall.items()}, by_task


def score(fitted: Fitted, data: Dataset) -> dict[str, float]:
    """Every metric that the method has and whose split has rows.

    Args:
        fitted: What `fit` gave for this data.
        data: With its held-out rows.

    >>> sorted(kg.score(kg.fit(data, RBF()), data))
    ['coverage_ood', 'crps_ood', 'diag_nlml_ood', 'nlml_ood', 'nlml_train', 'rmse_ood', 'width_ood']
    """
    return scores(fitted, data, predictions(fitted, data, np.flatnonzero(data.split != TRAIN)))[0]
