"""The four metrics and their companions. Each is per point, in the data's units, on noisy observations."""

from functools import lru_cache

import numpy as np
import pandas as pd

from kernelgap.data.dataset import TRAIN, Dataset
from kernelgap.errors import KernelgapError
from kernelgap.evaluation.predictions import predictions
from kernelgap.methods import Fitted, GaussianProcess
from kernelgap.methods.gaussian_process import FittedGP
from kernelgap.models import GP
from kernelgap.models.posterior import SINGULAR, Posterior
from kernelgap.observations import Array

HELD_OUT = ("ood", "id")


def pointwise(table: pd.DataFrame, by: Array | pd.Series) -> pd.DataFrame:
    """The metrics that need only the table of predictions, for each group of its rows."""
    terms = {
        "diag_nlml": -table["log_density"],
        "rmse": (table["mean"] - table["y"]) ** 2,
        "coverage": table["y"].between(table["lower"], table["upper"]),
        "crps": table["crps"],
        "width": table["upper"] - table["lower"],
    }
    means = pd.DataFrame(terms).groupby(by).mean(skipna=False)
    return means.assign(rmse=np.sqrt(means["rmse"]))


@lru_cache(maxsize=1)  # a run scores against it, then draws it
def true_fit(data: Dataset) -> Fitted | None:
    """The process that drew the data, where that is known."""
    if data.truth is None:
        return None
    method = GaussianProcess(data.truth.kernel, GP(0.0, data.truth.noise_std))
    design, process = method.process(data.training)
    return FittedGP(method, data.training, 0, design, Posterior(process, process.starts()))


def scores(fitted: Fitted, data: Dataset, table: pd.DataFrame) -> tuple[dict[str, float], pd.DataFrame]:
    """Every metric that the method has and whose split has rows: over all rows, and by task."""
    overall, by_task = dict[str, float](), pd.DataFrame(index=range(len(data.columns.tasks)))

    def per_point(name: str, total: float, of_tasks: Array, task: Array) -> None:
        overall[name] = -total / len(task)
        by_task[name] = -of_tasks / pd.Series(task).value_counts().reindex(by_task.index)

    if (evidence := fitted.log_evidence()) is not None:
        per_point("nlml_train", evidence.sum(), evidence, fitted.training.rows.task)
    for split in HELD_OUT:
        if len(rows := getattr(data, split)):
            if (joint := fitted.log_joint(rows)) is not None:
                per_point(f"nlml_{split}", *joint, rows.task)
            own = table[table["split"] == split]
            overall |= pointwise(own, np.zeros(len(own))).add_suffix(f"_{split}").iloc[0].to_dict()
            if data.columns.task:
                by_task = by_task.join(pointwise(own, rows.task).add_suffix(f"_{split}"))
    if len(data.ood) and (truth := true_fit(data)) is not None:
        densities = [each.log_prob(data.ood.y[block]) for block, each in truth.distributions(data.ood)]
        overall["regret_ood"] = overall["diag_nlml_ood"] + np.concatenate(densities).mean()
    if broken := [name for name, value in overall.items() if not np.isfinite(value)]:
        raise KernelgapError(f"{broken[0]} is not finite. {SINGULAR}")
    tasks = pd.Index(data.columns.tasks, name=data.columns.task)
    return {name: float(value) for name, value in overall.items()}, by_task.set_axis(tasks)


def score(fitted: Fitted, data: Dataset) -> dict[str, float]:
    """Every metric that the method has and whose split has rows.

    Args:
        fitted: What `fit` gave for this data.
        data: With its held-out rows.

    >>> sorted(kg.score(kg.fit(data, RBF()), data))
    ['coverage_ood', 'crps_ood', 'diag_nlml_ood', 'nlml_ood', 'nlml_train', 'rmse_ood', 'width_ood']
    """
    return scores(fitted, data, predictions(fitted, data, np.flatnonzero(data.split != TRAIN)))[0]
