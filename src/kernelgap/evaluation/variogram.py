"""Half the squared difference of two rows, by their distance: in the data, and as the fitted kernel expects it."""

import numpy as np
import pandas as pd

from kernelgap.data.distance import along_the_ground, coordinates
from kernelgap.methods import Fitted
from kernelgap.methods.fitted_gp import FittedGP
from kernelgap.observations import Array

ANCHORS, NEAR, FAR = 2000, 8, 40
BINS, FEWEST_PAIRS = 16, 15


def _pairs(points: Array) -> tuple[Array, Array]:
    """Some rows, each with its nearest and with others at random."""
    from scipy.spatial import KDTree

    rng = np.random.default_rng(0)
    anchors = rng.permutation(len(points))[:ANCHORS]
    near = KDTree(points).query(points[anchors], min(NEAR + 1, len(points)))[1].reshape(len(anchors), -1)
    others = np.hstack([near, rng.integers(len(points), size=(len(anchors), FAR))])
    first, second = anchors.repeat(others.shape[1]), others.ravel()
    return first[first != second], second[first != second]


def variogram(fitted: Fitted) -> pd.DataFrame:
    """The `distance`, `data` and, for a GP, `kernel` of each bin, out to half the first task's width."""
    rows = fitted.training.rows[(fitted.training.rows.task == 0) & ~fitted.outliers()]
    points = coordinates(rows.x, rows.x, fitted.columns)
    first, second = _pairs(points)
    distance = along_the_ground(np.linalg.norm(points[first] - points[second], axis=1), fitted.columns)
    pairs = pd.DataFrame({"distance": distance, "data": (rows.y[first] - rows.y[second]) ** 2 / 2})
    if isinstance(gp := fitted.core, FittedGP) and len(pairs):
        pairs["data"], pairs["kernel"] = gp.semivariances(rows, first, second)
    edges = distance.max(initial=0) / 2 * np.linspace(0, 1, BINS + 1) ** 2
    bins = pairs[distance <= edges[-1]].groupby(np.digitize(distance[distance <= edges[-1]], edges))
    return bins.mean()[bins.size() >= FEWEST_PAIRS]
