"""The mismatch paper's study of a grid search: every metric at every lengthscale, and a choice by one of them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kernelgap.data import Dataset
from kernelgap.errors import KernelgapError
from kernelgap.inference import Lengthscale
from kernelgap.methods.fitted_gp import FittedGP
from kernelgap.models.distributions import TAIL
from kernelgap.models.posterior import SINGULAR


def score_settings(fitted: FittedGP, data: Dataset, splits: tuple[str, ...]) -> pd.DataFrame:
    """The metrics of each setting of the hyperparameters on its own. NaN where one is singular."""
    columns = {"nlml_train": -fitted.posterior.log_marginal().sum(1) / len(data.train)}
    for split in splits:
        if not len(rows := getattr(data, split)):
            continue
        columns[f"nlml_{split}"] = -fitted.posterior.log_joint(fitted.encode(rows)).sum(1) / len(rows)
        sums = np.zeros((3, len(fitted.posterior)))
        for start in range(0, len(rows), fitted.rows_at_once):
            block = rows[start : start + fitted.rows_at_once]
            distribution = fitted.distribution(block)
            inside = np.abs(distribution.cdfs(block.y) - 0.5) <= 0.5 - TAIL
            sums += np.sum(
                [-distribution.log_probs(block.y), (distribution.component_means - block.y) ** 2, inside], axis=2
            )
        surprise, squares, coverage = sums / len(rows)
        columns |= {f"diag_nlml_{split}": surprise, f"rmse_{split}": np.sqrt(squares), f"coverage_{split}": coverage}
    return pd.DataFrame(columns)


def check_study(search: Lengthscale, data: Dataset) -> None:
    if not len(getattr(data, split := search.select.rpartition("_")[2])):
        raise KernelgapError(f"inference.select={search.select} needs {split} rows, and this dataset has none")


def with_curve(fitted: FittedGP, search: Lengthscale, data: Dataset) -> FittedGP:
    """A choice by a test metric is tagged as having seen test data."""
    grid = fitted.posterior.grid
    assert grid is not None
    with_id = search.id_curves or search.select.endswith("_id") or not len(data.ood)
    curve = score_settings(fitted.with_posterior(grid), data, ("ood", "id") if with_id else ("ood",))
    if search.select != "nlml_train":
        if not np.isfinite(curve[search.select]).any():
            raise KernelgapError(SINGULAR)
        best = int(curve[search.select].idxmin())
        notes = search.notes_on_ends(best, len(grid))
        chosen = replace(grid.setting(best), diagnostics={"on_bound": len(notes)}, notes=notes)
        fitted = fitted.with_posterior(chosen).described()
        fitted.tags["saw_test_data"] = "true"
    fitted.curve = curve.assign(**grid.samples()).dropna()
    return fitted
