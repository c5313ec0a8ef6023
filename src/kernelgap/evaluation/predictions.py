"""Each row predicted once, into the table that metrics, files and plots all read."""

from functools import lru_cache

import numpy as np
import pandas as pd

from kernelgap.data import Columns
from kernelgap.data.dataset import SPLITS, TRAIN, Dataset
from kernelgap.data.distance import distances
from kernelgap.evaluation.layout import Layout, Shape
from kernelgap.methods import Fitted, GaussianProcess
from kernelgap.methods.fitted_gp import FittedGP
from kernelgap.models import GP
from kernelgap.models.distributions import TAIL
from kernelgap.models.posterior import Posterior
from kernelgap.observations import Array

COLUMNS = ("mean", "std", "std_latent", "lower", "upper", "log_density", "cdf", "crps")


def layout_of(columns: Columns) -> Layout:
    shape: Shape = "series" if columns.is_series else "map" if columns.is_map else "table"
    x = [] if shape == "table" else list(columns.x)
    dates, geographic = shape == "series" and columns.dates[0], list(columns.geographic) if shape == "map" else []
    return Layout(shape, x, columns.y, dates, geographic, columns.task is not None)


@lru_cache(maxsize=1)  # a run scores against it, then draws it
def true_fit(data: Dataset) -> Fitted | None:
    """The process that drew the data, where that is known."""
    if data.truth is None:
        return None
    method = GaussianProcess(data.truth.kernel, GP(0.0, data.truth.noise_std))
    design, process = method.process(data.training)
    return FittedGP(method, data.training, 0, design, Posterior(process, process.starts()))


def outliers_of(fitted: Fitted, data: Dataset) -> Array:
    """The numbers of the rows that lost their weight, if this is the data that was fitted."""
    flagged, training = fitted.outliers(), np.flatnonzero(data.split == TRAIN)
    return training[flagged] if len(flagged) == len(training) else training[:0]


def predictions(fitted: Fitted, data: Dataset, which: Array | None = None) -> pd.DataFrame:
    """For the dataset's rows, or some of them, by their numbers. Only those that are held out have a `crps`."""
    which = np.arange(len(data.rows)) if which is None else which
    table = np.full((len(which), len(COLUMNS)), np.nan)
    training = data.split[which] == TRAIN
    for at, held_out in ((np.flatnonzero(training), False), (np.flatnonzero(~training), True)):
        rows = data.rows[which[at]]
        for block, distribution in fitted.distributions(rows.without_y()):
            y, ends = rows.y[block], (distribution.quantile(TAIL), distribution.quantile(1 - TAIL))
            scores = distribution.log_prob(y), distribution.cdf(y), distribution.crps(y) if held_out else np.nan * y
            table[at[block]] = np.column_stack(
                [distribution.mean, distribution.std, distribution.std_latent, *ends, *scores]
            )
    distance, outlier = np.zeros(len(which)), np.zeros(len(data.rows), bool)
    distance[~training] = distances(fitted.training.rows, data.rows[which[~training]], data.columns)
    outlier[outliers_of(fitted, data)] = True
    known = {"y": data.rows.y[which], "split": pd.Categorical.from_codes(data.split[which], SPLITS)}
    found = dict(zip(COLUMNS, table.T, strict=True))
    found |= {"distance": distance, "outlier": outlier[which]}
    if not training.all() and (truth := true_fit(data)) is not None:
        rows, found["regret"] = data.rows[which[~training]], np.full(len(which), np.nan)
        exact = np.concatenate([true.log_prob(rows.y[block]) for block, true in truth.distributions(rows)])
        found["regret"][~training] = exact - found["log_density"][~training]
    return pd.DataFrame(known | found, which)
