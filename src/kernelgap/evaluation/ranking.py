"""Means, paired differences and ranks. Uncertainty is over draws or folds, never over seeds that share test rows."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from kernelgap.errors import KernelgapError, choices

METRICS = ("nlml_train", "nlml_ood", "diag_nlml_ood", "rmse_ood")
RANKED_BY = ("diag_nlml_ood", "diag_nlml_id", "nlml_train")
CONFIDENCE = 0.95
NOMINAL_COVERAGE = 0.95


def direction(metric: str) -> Literal["lower", "higher", "nominal"] | None:
    """Which values of a metric are better. A fitted hyperparameter has no better or worse."""
    if metric.startswith("fit."):
        return None
    return "nominal" if metric.startswith("coverage") else "higher" if metric in ("ess", "acceptance") else "lower"


def _losses(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The scores by unit and method, turned so that a lower mean is better."""
    if direction(metric) == "nominal":  # the mean of these is the distance of the mean coverage from 0.95
        excess = scores - NOMINAL_COVERAGE
        return excess * np.where(excess.mean() < 0, -1, 1)
    return {"lower": scores, "higher": -scores, None: scores.iloc[:, :0]}[direction(metric)]


@cache
def _critical(methods: int, df: int) -> float:
    if methods <= 2:
        return stdtrit(df, (1 + CONFIDENCE) / 2)
    from scipy.stats import studentized_range

    return studentized_range.ppf(CONFIDENCE, methods, df) / np.sqrt(2)


def paired_interval(differences: pd.Series, methods: int = 2) -> float:
    """The half-width of a 95% interval for a mean difference, or NaN for a single pair.

    The best of several methods is picked after the fact, so the interval is Tukey's, which holds for all pairs at once.
    """
    return _critical(methods, len(differences) - 1) * differences.sem() if len(differences) > 1 else np.nan


@dataclass(frozen=True)
class Ranking:
    """The methods on one dataset, best first."""

    data: str
    metric: str
    table: pd.DataFrame  # by method: runs, failed, units, each metric with its `_se`, difference, interval, paired
    losses: pd.DataFrame  # by unit and method: the metric, turned so that lower is better
    paired: pd.DataFrame  # the same for the methods that compete, on the units that all of them finished
    runs: pd.DataFrame

    @property
    def best(self) -> str | None:
        return self.table.index[0] if len(self.paired) else None

    def verdict_on_rivals(self) -> str | None:
        """Whether the best kernel does better than the best rival, if there are both. No rival is left out."""
        roles = self.runs.groupby("method")[["rival", "trivial"]].any()
        kernels = [name for name in self.paired if not roles.at[name, "rival"]]
        rivals = [name for name in self.losses if roles.at[name, "rival"]]
        if not len(self.paired) or not kernels or not rivals:
            return None
        kernel = self.paired[kernels].mean().idxmin()
        gains = _differences(self.losses, self.paired, kernel)[rivals].dropna(axis=1, how="all")
        if gains.empty:
            return None
        gain = gains[rival := gains.mean().idxmin()].dropna()
        called = "the trivial rival" if roles.at[rival, "trivial"] else "the rival"
        if gain.mean() <= 0:
            return f"No kernel beats {called} {rival}."
        if not gain.mean() > paired_interval(gain, self.losses.shape[1]):
            return f"No kernel clearly beats {called} {rival}: {kernel}'s lead could be chance."
        return f"{kernel} beats {'the trivial rivals' if roles.loc[rivals, 'trivial'].all() else 'every rival'}."


def _ranking(data: str, runs: pd.DataFrame, metric: str | None) -> Ranking:
    values = (
        runs[runs["finished"]]
        .filter(regex=r"^metrics\.")
        .rename(columns=lambda name: name.removeprefix("metrics."))
        .dropna(axis=1, how="all")
    )
    metric = metric or next((name for name in RANKED_BY if name in values), RANKED_BY[0])
    shown = list(dict.fromkeys([*METRICS, metric]))
    by_unit = values.reindex(columns=shown).astype(float).groupby([runs["method"], runs["unit"]]).mean()
    methods = runs.groupby("method", sort=False)
    table = pd.DataFrame(
        {
            "runs": methods["finished"].sum(),
            "failed": methods["status"].agg(lambda status: status.isin(["FAILED", "KILLED"]).sum()),
        }
    )
    table["units"] = by_unit.groupby("method").size().reindex(table.index, fill_value=0)
    for name in shown:
        table[name] = by_unit[name].groupby("method").mean()
        table[f"{name}_se"] = by_unit[name].groupby("method").sem()
    table["saw_test_data"] = methods["saw_test_data"].any()
    scores = by_unit[metric].dropna().unstack("method")
    losses = _losses(scores.drop(columns=table.index[table["saw_test_data"]], errors="ignore"), metric)
    paired = losses.loc[:, _competes(losses.count(), table["failed"])].dropna()
    if paired.columns.empty:
        paired = paired.iloc[:0]
    table["competes"] = table.index.isin(paired.columns)
    differences = _differences(losses, paired, paired.mean().idxmin()) if len(paired) else paired
    table["difference"] = differences.mean()
    table["interval"] = pd.Series(
        {name: paired_interval(behind.dropna(), losses.shape[1]) for name, behind in differences.items()}, dtype=float
    )
    table["paired"] = differences.count().reindex(table.index, fill_value=0)
    order = ["saw_test_data", "competes", "difference", metric]
    table = table.sort_values(order, ascending=[True, False, True, True], kind="stable")
    return Ranking(data, metric, table, losses, paired, runs)


def _competes(units: pd.Series, failed: pd.Series) -> pd.Series:
    """A method that failed where others finished, or ran only once, must not cost the others their units."""
    return (units == units.max()) | ((failed[units.index] == 0) & (units > 1))


def _differences(losses: pd.DataFrame, paired: pd.DataFrame, reference: str) -> pd.DataFrame:
    """From the reference: on the common units for the methods that compete, and for another on those that it has."""
    differences = losses.sub(losses[reference], axis=0)
    differences.loc[~losses.index.isin(paired.index), paired.columns] = np.nan
    return differences


def rank(grouped: pd.DataFrame, metric: str | None = None) -> list[Ranking]:
    """One ranking for each dataset in the result of `group_runs`."""
    logged = [name.removeprefix("metrics.") for name in grouped if name.startswith("metrics.")]
    if metric is not None and metric not in logged:
        raise KernelgapError(f"No run has the metric {metric}. {choices(metric, logged)}")
    return [_ranking(str(data), runs, metric) for data, runs in grouped.groupby("data", sort=False)]


def against_baseline(rankings: list[Ranking], baseline: str) -> pd.DataFrame:
    """By method: for each dataset its paired difference from the baseline and that one's interval; then its mean rank.

    Ranks are taken over the datasets on which every method finished, so that skipping a hard one gains nothing.
    """
    if direction(rankings[0].metric) is None:
        raise KernelgapError(f"{rankings[0].metric} has no better or worse, so --baseline cannot rank by it")
    if len(metrics := {ranking.metric for ranking in rankings if len(ranking.paired)}) > 1:
        raise KernelgapError(
            f"These datasets are ranked by different metrics. Give --metric: {', '.join(sorted(metrics))}"
        )
    methods = list(dict.fromkeys(name for ranking in rankings for name in ranking.losses))
    if baseline not in methods:
        raise KernelgapError(f"There is no ranked method {baseline!r}. {choices(baseline, methods)}")
    columns: dict[tuple[str, str], pd.Series] = {}
    for ranking in rankings:
        if baseline in ranking.losses and len(ranking.paired):
            differences = _differences(ranking.losses, ranking.paired, baseline)
            columns |= {
                (ranking.data, "difference"): differences.mean(),
                (ranking.data, "interval"): differences.apply(lambda column: paired_interval(column.dropna())),
            }
    means = pd.DataFrame({ranking.data: ranking.paired.mean() for ranking in rankings}).reindex(methods)
    columns["mean rank", ""] = means.dropna(how="all").dropna(axis=1).rank().mean(axis=1)
    return pd.DataFrame(columns).reindex(methods).rename_axis("method").sort_values(("mean rank", ""), kind="stable")
