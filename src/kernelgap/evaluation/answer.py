"""All that the runs on one dataset say."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from kernelgap.evaluation.layout import LAYOUT, Layout
from kernelgap.evaluation.ranking import Ranking
from kernelgap.evaluation.reach import Reach, held_out, pooled
from kernelgap.evaluation.verdict import verdict

MOST_METHODS, MOST_UNITS = 24, 200


@dataclass(frozen=True)
class Answer:
    ranking: Ranking
    read: Callable[[pd.Series], pd.DataFrame | None]
    """A run's predictions, as `Layout.read` gives them, if they can be had."""

    @cached_property
    def scored(self) -> pd.DataFrame:
        """By method and unit, best first: the last run that held rows out and recorded its layout."""
        runs = self.ranking.runs
        known = runs.reindex(columns=[f"tags.{LAYOUT}", "metrics.rmse_ood", "metrics.rmse_id"]).notna()
        runs = runs[runs["finished"] & known.iloc[:, 0] & known.iloc[:, 1:].any(axis=1)]
        runs = runs[runs["unit"].isin(runs["unit"].unique()[:MOST_UNITS])]
        runs = runs.drop_duplicates(["method", "unit"], keep="last").set_index(["method", "unit"])
        return runs.loc[[name for name in self.ranking.table.index if name in runs.index][:MOST_METHODS]]

    @cached_property
    def layout(self) -> Layout | None:
        return Layout.of(self.scored[f"tags.{LAYOUT}"].iloc[0]) if len(self.scored) else None

    @property
    def holdout(self) -> str | None:
        return self.scored.iloc[0].get("params.dataset.holdout")

    @cached_property
    def rows(self) -> pd.DataFrame | None:
        """Every held-out row of those runs."""
        tables = {key: held_out(table) for key, run in self.scored.iterrows() if (table := self.read(run)) is not None}
        return pooled(tables, self.holdout == "gaps") if tables else None

    @cached_property
    def reach(self) -> Reach | None:
        trivial = self.ranking.runs["method"][self.ranking.runs["trivial"]].unique()
        return None if self.rows is None else Reach.of(self.rows, tuple(trivial))

    @property
    def methods(self) -> list[str]:
        """Those that have rows, best first."""
        return [] if self.rows is None else list(self.rows["method"].unique())

    @cached_property
    def verdict(self) -> list[str]:
        return verdict(self.ranking, self.reach, self.layout)
