"""What the backtests in a store say of one run's predictions."""

import re
from functools import partial

import numpy as np
import pandas as pd

from kernelgap.evaluation.answer import Answer
from kernelgap.evaluation.grouping import group_runs
from kernelgap.evaluation.identity import CODE, METHOD_ID, SOURCE
from kernelgap.evaluation.layout import LAYOUT
from kernelgap.evaluation.ranking import rank
from kernelgap.serving.vouching import Vouching
from kernelgap.tracking.runs import predictions_of
from kernelgap.tracking.store import Row, Store


def backtests_of(store: Store, run: Row) -> Vouching:
    """Those of the same method, with the same settings and code, on the same rows."""
    found = Vouching()
    marks = {tag: re.sub(r"\W", "", run.get(f"tags.{tag}", "")) for tag in (SOURCE, METHOD_ID, CODE)}
    if not all(marks.values()):
        return found
    condition = " AND ".join(f"tags.`{tag}` = '{mark}'" for tag, mark in marks.items())
    runs = store.search(list(store.experiments().values()), f"attributes.status = 'FINISHED' AND {condition}")
    runs = [other for other in runs if other.get(f"tags.{LAYOUT}") == run.get(f"tags.{LAYOUT}", "")]
    for ranking in rank(group_runs(pd.DataFrame(runs))) if runs else ():
        answer = Answer(ranking, partial(predictions_of, store))
        if answer.reach and answer.layout and not np.isnan((limits := answer.reach.limits(answer.methods[0])).tested):
            is_forecast = answer.holdout == "end" and answer.layout.shape == "series"
            (found.forecasts if is_forecast else found.gaps).append(limits)
    return found
