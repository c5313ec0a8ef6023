"""Error, coverage and skill against the distance from the training data, and how far each method can be trusted.

Rows in one gap err together, so every band treats a gap, a fold or a draw as one observation: a `cluster`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from kernelgap.evaluation.ranking import CONFIDENCE, NOMINAL_COVERAGE, holds
from kernelgap.observations import Array

FEWEST_CLUSTERS, FEWEST_ROWS, MOST_BINS = 3, 20, 12
ENOUGH_UNITS = 10  # with fewer folds or draws, each gap in them is a cluster
TRAINING_MEAN = "the training mean"


def held_out(table: pd.DataFrame) -> pd.DataFrame:
    """Those rows of one run's predictions, with what the training mean would have said."""
    training = table["split"] == "train"
    level = table["y"][training].groupby(table["task"]).mean()
    return table[~training].assign(level=table["task"].map(level)).rename_axis("row").reset_index()


def pooled(runs: dict[tuple[str, str], pd.DataFrame], many_gaps: bool = False) -> pd.DataFrame:
    """From `held_out` rows by method and unit, one table. With `many_gaps`, a unit's gaps lie far apart."""
    rows = pd.concat(runs, names=["method", "unit"]).reset_index(["method", "unit"]).reset_index(drop=True)
    by_gap = many_gaps and rows["unit"].nunique() < ENOUGH_UNITS and (rows["split"] == "ood").all()
    keys = ["unit", "gap"] if by_gap else ["unit"]
    return rows.assign(
        cluster=rows.groupby(keys).ngroup(),
        square=(rows["mean"] - rows["y"]) ** 2,
        inside=rows["y"].between(rows["lower"], rows["upper"]),
    )


def _edges(distance: Array, cluster: Array) -> Array:
    """Between bins of enough rows and clusters. Steps of the root of two from 1.2 part no whole number of steps."""
    if not (distance > 0).any():
        return np.empty(0)
    least, clusters = np.quantile(distance[distance > 0], 0.02), min(FEWEST_CLUSTERS, len(np.unique(cluster)))

    def is_enough(inside: Array) -> bool:
        return (
            inside.sum() >= max(FEWEST_ROWS, len(distance) / MOST_BINS) and len(np.unique(cluster[inside])) >= clusters
        )

    edges = [-np.inf]
    for edge in 1.2 * least * 2 ** np.arange(0, np.log2(distance.max() / least), 0.5):
        if is_enough((distance > edges[-1]) & (distance <= edge)) and is_enough(distance > edge):
            edges.append(edge)
    return np.array(edges[1:])


def _ratio(top: Array, bottom: Array, counts: Array) -> tuple[Array, Array]:
    """Of sums by cluster and bin: their ratio in each bin, and the half-width of its 95% interval."""
    clusters = (counts > 0).sum(0)
    ratio = top.sum(0) / bottom.sum(0)
    error = np.sqrt(clusters / (clusters - 1) * ((top - ratio * bottom) ** 2).sum(0)) / bottom.sum(0)
    return ratio, stdtrit(clusters - 1, (1 + CONFIDENCE) / 2) * error


def _roots(ratio: Array, error: Array) -> Array:
    """The root of a ratio of squares, then the lower and upper ends of its band, which is even in the logarithm."""
    factor = np.exp(np.divide(error, ratio, 0 * error, where=ratio > 0))
    return np.sqrt([ratio, ratio / factor, ratio * factor])


def _curve(rows: pd.DataFrame) -> pd.DataFrame:
    """One method's, by bin."""

    def sums(values: pd.Series) -> Array:
        return values.groupby([rows["cluster"], rows["bin"]]).sum().unstack(fill_value=0).to_numpy(float)

    paired = rows["rival"].notna()
    counts, ours, theirs = sums(rows["bin"] >= 0), sums(rows["square"].where(paired)), sums(rows["rival"])
    farthest = rows.groupby(["bin", "cluster"])["distance"].max().groupby("bin")
    curve = pd.DataFrame({"distance": rows.groupby("bin")["distance"].median(), "rows": counts.sum(0).astype(int)})
    # One long gap is no evidence of its own reach.
    curve["reach"] = farthest.apply(lambda reached: reached.nlargest(FEWEST_CLUSTERS).min())
    curve["clusters"] = farthest.size()
    with np.errstate(all="ignore"):
        curve[["rmse", "rmse_lower", "rmse_upper"]] = _roots(*_ratio(sums(rows["square"]), counts, counts)).T
        coverage, error = _ratio(sums(rows["inside"]), counts, counts)
        error = np.maximum(error, 2 * np.sqrt(NOMINAL_COVERAGE * (1 - NOMINAL_COVERAGE) / curve["rows"].to_numpy()))
        curve[["coverage", "coverage_lower", "coverage_upper"]] = np.clip(
            [coverage, coverage - error, coverage + error], 0, 1
        ).T
        curve["holds"] = holds(coverage, error)
        curve[["skill", "skill_upper", "skill_lower"]] = 1 - _roots(*_ratio(ours, theirs, counts)).T
        if "regret" in rows:
            regret, error = _ratio(sums(rows["regret"]), counts, counts)
            curve[["regret", "regret_lower", "regret_upper"]] = np.column_stack(
                [regret, regret - error, regret + error]
            )
        _, _, worst_so_far = _roots(*_ratio(ours.cumsum(1), theirs.cumsum(1), counts.cumsum(1)))
    never_behind = (curve["skill_upper"] >= 0).cummin()
    curve["beats"] = (curve["skill"] > 0) & (worst_so_far < 1) & never_behind
    return curve


@dataclass(frozen=True)
class Reach:
    rival: str  # the trivial rival with the least error
    curves: pd.DataFrame  # by method and bin

    @staticmethod
    def of(rows: pd.DataFrame, trivial: tuple[str, ...] = ()) -> Reach:
        """`rows` are `pooled`. Of the `trivial` methods, one that lacks some units is not used."""
        places = pd.MultiIndex.from_frame(rows[["unit", "row"]])
        first = ~places.duplicated()
        squares = {
            name: rows["square"][own].set_axis(places[own]) for name in trivial if (own := rows["method"] == name).any()
        }
        squares = {name: square for name, square in squares.items() if len(square) == first.sum()}
        if "mean" not in squares:
            squares[TRAINING_MEAN] = ((rows["level"] - rows["y"]) ** 2).set_axis(places)[first]
        rival = min(squares, key=lambda name: squares[name].mean())
        edges = _edges(rows["distance"][first].to_numpy(), rows["cluster"][first].to_numpy())
        rows = rows.assign(
            bin=np.searchsorted(edges, rows["distance"]), rival=squares[rival].reindex(places).to_numpy()
        )
        curves = {method: _curve(own) for method, own in rows.groupby("method", sort=False)}
        return Reach(rival, pd.concat(curves, names=["method"]))

    def limits(self, method: str) -> Limits:
        curve = self.curves.loc[method]
        curve = curve[((curve["clusters"] >= FEWEST_CLUSTERS) & (curve["rows"] >= FEWEST_ROWS)).cummin()]
        held = curve["holds"].cummin()
        return Limits(curve["reach"].max(), curve["reach"][held].max(), curve["reach"][held & curve["beats"]].max())


@dataclass(frozen=True)
class Limits:
    """Distances from the data, each NaN where there is none."""

    tested: float
    held: float  # its intervals held at every distance up to this
    trusted: float  # and it beat the trivial rival too
