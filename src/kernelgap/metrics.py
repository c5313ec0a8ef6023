"""The four metrics and their companions. Each is per point, in the data's units, on noisy observations."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import logsumexp

from kernelgap.data import Dataset
from kernelgap.errors import KernelgapError
from kernelgap.models import GP, Process
from kernelgap.observations import Array, Observations
from kernelgap.posterior import SINGULAR, Posterior
from kernelgap.predictive import TAIL

SPLITS = ("ood", "id")


def _mixed(values: Array) -> Array:
    return values.mean(0, keepdims=True)


def _log_mixed(log_densities: Array) -> Array:
    return (
        log_densities
        if len(log_densities) == 1
        else logsumexp(log_densities, axis=0, keepdims=True) - np.log(len(log_densities))
    )


def _pointwise(
    posterior: Posterior, rows: Observations, mix: Callable[[Array], Array], log_mix: Callable[[Array], Array]
) -> Array:
    """Sums (3, B or 1, T) over each task's rows: negative log density, squared error, and being inside the interval."""
    tasks, sums = len(posterior.process.level), np.zeros(())
    for block, each in posterior.predictives(rows):
        cdf = mix(each.cdfs(block.y))
        terms = np.stack(
            [-log_mix(each.log_densities(block.y)), (mix(each.means) - block.y) ** 2, (cdf >= TAIL) & (cdf <= 1 - TAIL)]
        )
        by_task = csr_array((np.ones(len(block)), block.task, np.arange(len(block) + 1)), (len(block), tasks))
        sums = sums + (terms.reshape(-1, len(block)) @ by_task).reshape(3, -1, tasks)
    return sums


def _table(posterior: Posterior, data: Dataset, by: str | None, splits: Sequence[str] = SPLITS) -> pd.DataFrame:
    """One row for the whole posterior, or a row for each "setting" or each "task"."""
    mix, log_mix = (np.asarray, np.asarray) if by == "setting" else (_mixed, _log_mixed)

    def per_point(sums: Array, rows: Observations) -> Array:
        if by != "task":
            return sums.sum(-1) / len(rows)
        counts = np.bincount(rows.task, minlength=sums.shape[-1])
        return sums[0] / np.where(counts > 0, counts, np.nan)

    columns = {"nlml_train": per_point(-mix(posterior.log_marginal()), data.train)}
    for split in splits:
        if not len(rows := getattr(data, split)):
            continue
        joint = posterior.log_joint(rows)
        # Tasks with a kernel each have independent posteriors, so each is a mixture of its own.
        together = by is None and posterior.process.latent is None
        columns[f"nlml_{split}"] = per_point(-log_mix(joint.sum(1, keepdims=True) if together else joint), rows)
        surprise, squares, inside = (per_point(sums, rows) for sums in _pointwise(posterior, rows, mix, log_mix))
        columns |= {f"diag_nlml_{split}": surprise, f"rmse_{split}": np.sqrt(squares), f"coverage_{split}": inside}
    return pd.DataFrame(columns)


def score_settings(posterior: Posterior, data: Dataset, splits: Sequence[str] = SPLITS) -> pd.DataFrame:
    """The metrics of each setting of the hyperparameters on its own. NaN where one is singular."""
    return _table(posterior, data, "setting", splits)


def score_tasks(posterior: Posterior, data: Dataset) -> pd.DataFrame:
    return _table(posterior, data, "task").set_index(pd.Index(data.columns.tasks, name=data.columns.task))


@lru_cache(maxsize=1)  # a run scores against it, then draws it
def true_posterior(data: Dataset) -> Posterior | None:
    """The posterior of the process that drew the data, where that is known."""
    if data.truth is None:
        return None
    process = Process.of(data.truth.kernel, GP(0.0, data.truth.noise_std), data.train, data.rows.x)
    return Posterior(
        process, {name: process.tensor(each.starts[:1, None]) for name, each in process.hyperparameters.items()}
    )


def score(posterior: Posterior, data: Dataset) -> dict[str, float]:
    """Every metric whose split has rows."""
    metrics = _table(posterior, data, None).iloc[0].to_dict()
    if len(data.ood) and (truth := true_posterior(data)) is not None:
        metrics["regret_ood"] = metrics["diag_nlml_ood"] - _pointwise(truth, data.ood, _mixed, _log_mixed)[
            0
        ].sum() / len(data.ood)
    if broken := [name for name, value in metrics.items() if not np.isfinite(value)]:
        raise KernelgapError(f"{broken[0]} is not finite. {SINGULAR}")
    return {name: float(value) for name, value in metrics.items()}
