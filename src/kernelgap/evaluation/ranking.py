"""Means, paired differences and ranks. Uncertainty is over draws or folds, never over seeds that share test rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from kernelgap.errors import KernelgapError, choices

METRICS = ("nlml_train", "nlml_ood", "diag_nlml_ood", "rmse_ood")
RANKED_BY = ("diag_nlml_ood", "diag_nlml_id", "nlml_train")
CONFIDENCE = 0.95
INTERVALS = ("coverage_ood", "width_ood")
NOMINAL_COVERAGE, LOW_COVERAGE, FAILING_COVERAGE = 0.95, 0.9, 0.85
WORSE_ERROR = 1.1  # times the least RMSE; a smaller loss is no reason to distrust a method


def holds(coverage: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Whether 95% intervals hold. They do not below 85%, nor below 90% where chance, the `error`, cannot explain it."""
    return ~((coverage < FAILING_COVERAGE) | ((coverage < LOW_COVERAGE) & (coverage + error < NOMINAL_COVERAGE)))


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


def paired_interval(differences: pd.Series, methods: int = 2) -> float:
    """The half-width of a 95% interval for a mean difference, or NaN for a single pair.

    The best of several methods is picked after the fact, so the interval holds for all pairs at once, by Bonferroni's
    bound. Tukey's would be too short on few folds, where each pair has its own estimate of the spread.
    """
    pairs = max(1, methods * (methods - 1) // 2)
    return stdtrit(len(differences) - 1, 1 - (1 - CONFIDENCE) / 2 / pairs) * differences.sem()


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

    @property
    def recommended(self) -> str | None:
        """The best, or where its intervals do not hold, the best that has no fault."""
        sound = self.table.index[self.table["competes"] & ~self.table["overconfident"] & ~self.table["inaccurate"]]
        return sound[0] if self.best and self.table.at[self.best, "overconfident"] and len(sound) else self.best

    def last_run(self, method: str) -> pd.Series:
        return self.runs[(self.runs["method"] == method) & self.runs["finished"]].iloc[-1]


def _ranking(data: str, runs: pd.DataFrame, metric: str | None) -> Ranking:
    values = (
        runs[runs["finished"]]
        .filter(regex=r"^metrics\.")
        .rename(columns=lambda name: name.removeprefix("metrics."))
        .dropna(axis=1, how="all")
    )
    metric = metric or next((name for name in RANKED_BY if name in values), RANKED_BY[0])
    shown = list(dict.fromkeys([*METRICS, *INTERVALS, metric]))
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
    error = stdtrit(table["units"] - 1, (1 + CONFIDENCE) / 2) * table["coverage_ood_se"]
    table["overconfident"] = ~holds(table["coverage_ood"], error)
    scores = by_unit[metric].dropna().unstack("method")
    losses = _losses(scores.drop(columns=table.index[table["saw_test_data"]], errors="ignore"), metric)
    paired = losses.loc[:, _competes(losses.count(), table["failed"])].dropna()
    if paired.columns.empty:
        paired = paired.iloc[:0]
    table["competes"] = table.index.isin(paired.columns)
    errors = by_unit["rmse_ood"].unstack("method").reindex(index=paired.index, columns=paired.columns)
    table["inaccurate"] = table.index.isin(_inaccurate(errors))
    differences = differences_from(losses, paired, paired.mean().idxmin()) if len(paired) else paired
    table["difference"] = differences.mean()
    table["interval"] = pd.Series(
        {name: paired_interval(behind.dropna(), losses.shape[1]) for name, behind in differences.items()}, dtype=float
    )
    table["paired"] = differences.count().reindex(table.index, fill_value=0)
    order = ["saw_test_data", "competes", "difference", metric]
    table = table.sort_values(order, ascending=[True, False, True, True], kind="stable")
    return Ranking(data, metric, table, losses, paired, runs)


def _inaccurate(errors: pd.DataFrame) -> list[str]:
    """The methods whose RMSE, by unit, is a tenth above the least, and by more than chance."""
    logs = np.log(errors.dropna(axis=1) + 1e-300)
    if logs.empty:
        return []
    excess = logs.sub(logs[logs.mean().idxmin()], axis=0)
    limits = excess.apply(paired_interval, methods=logs.shape[1]).clip(lower=np.log(WORSE_ERROR))
    return list(logs.columns[excess.mean() > limits])


def _competes(units: pd.Series, failed: pd.Series) -> pd.Series:
    """A method that failed where others finished, or ran only once, must not cost the others their units."""
    return (units == units.max()) | ((failed[units.index] == 0) & (units > 1))


def differences_from(losses: pd.DataFrame, paired: pd.DataFrame, reference: str) -> pd.DataFrame:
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
            differences = differences_from(ranking.losses, ranking.paired, baseline)
            columns |= {
                (ranking.data, "difference"): differences.mean(),
                (ranking.data, "interval"): differences.apply(lambda column: paired_interval(column.dropna())),
            }
    means = pd.DataFrame({ranking.data: ranking.paired.mean() for ranking in rankings}).reindex(methods)
    columns["mean rank", ""] = means.dropna(how="all").dropna(axis=1).rank().mean(axis=1)
    return pd.DataFrame(columns).reindex(methods).rename_axis("method").sort_values(("mean rank", ""), kind="stable")
