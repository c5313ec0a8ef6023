"""What the backtests in a store say of one run's predictions."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from kernelgap.evaluation.answer import Answer
from kernelgap.evaluation.grouping import group_runs
from kernelgap.evaluation.identity import METHOD_ID, SOURCE
from kernelgap.evaluation.layout import LAYOUT
from kernelgap.evaluation.ranking import rank
from kernelgap.evaluation.reach import Limits
from kernelgap.tracking.runs import predictions_of
from kernelgap.tracking.store import Row, Store


@dataclass(frozen=True)
class Backtests:
    """One entry for each way in which the data was cut. A gap has data on both sides, so it tests no forecast."""

    gaps: list[Limits]
    forecasts: list[Limits]

    @staticmethod
    def of(store: Store, run: Row) -> "Backtests":
        """Those of the same method, with the same settings, on the same rows."""
        found = Backtests([], [])
        marks = {tag: re.sub(r"\W", "", run.get(f"tags.{tag}", "")) for tag in (SOURCE, METHOD_ID)}
        if not all(marks.values()):
            return found
        condition = " AND ".join(f"tags.`{tag}` = '{mark}'" for tag, mark in marks.items())
        runs = store.search(list(store.experiments().values()), f"attributes.status = 'FINISHED' AND {condition}")
        runs = [other for other in runs if other.get(f"tags.{LAYOUT}") == run.get(f"tags.{LAYOUT}", "")]
        for ranking in rank(group_runs(pd.DataFrame(runs))) if runs else ():
            answer = Answer(ranking, partial(predictions_of, store))
            if answer.reach and not np.isnan((limits := answer.reach.limits(answer.methods[0])).tested):
                is_forecast = answer.scored.iloc[0].get("params.dataset.holdout") == "end"
                (found.forecasts if is_forecast else found.gaps).append(limits)
        return found
