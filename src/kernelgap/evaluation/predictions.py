"""Each row predicted once, into the table that metrics, files and plots all read."""

import numpy as np
import pandas as pd

from kernelgap.data import Columns
from kernelgap.data.dataset import SPLITS, TRAIN, Dataset
from kernelgap.data.distance import distances
from kernelgap.evaluation.layout import Layout, Shape
from kernelgap.methods import Fitted
from kernelgap.models.distributions import TAIL
from kernelgap.observations import Array

COLUMNS = ("mean", "std", "std_latent", "lower", "upper", "log_density", "cdf", "crps")


def layout_of(columns: Columns) -> Layout:
    shape: Shape = "series" if columns.is_series else "map" if columns.is_map else "table"
    x = [] if shape == "table" else list(columns.x)
    dates, geographic = shape == "series" and columns.dates[0], list(columns.geographic) if shape == "map" else []
    return Layout(shape, x, columns.y, dates, geographic, columns.task is not None)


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
    return pd.DataFrame(known | found | {"distance": distance, "outlier": outlier[which]}, which)
