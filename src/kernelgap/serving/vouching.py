"""For each predicted row: how far it is from the data, and whether a backtest reached so far and held."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kernelgap.data import Training
from kernelgap.data.distance import distances, has_new_label, outside
from kernelgap.evaluation.reach import Limits
from kernelgap.methods.rivals.series import step_of
from kernelgap.observations import Array, Observations

HELD, FAILED, TOO_FAR, NONE = "held", "failed", "too far", "none"
MONTHS_DIFFER = 3.0  # days by which two stretches of as many months may differ


@dataclass
class Vouching:
    """Each list has an entry for each cut of the data. A gap has data on both sides, so it tests no forecast."""

    gaps: list[Limits] = field(default_factory=list)
    forecasts: list[Limits] = field(default_factory=list)
    counts: Counter[tuple[str, bool]] = field(default_factory=Counter)  # of what it has said, for `notes`

    def columns(self, training: Training, rows: Observations) -> pd.DataFrame:
        """`distance` and `backtest`, which are empty for a row that lacks an input."""
        table = pd.DataFrame({"distance": np.nan, "backtest": None}, range(len(rows)))
        if len(at := np.flatnonzero(rows.complete)):
            sides = training.rows, rows[at], training.columns
            distance, beyond = distances(*sides), outside(*sides) & training.columns.is_series
            step = step_of(training) if training.columns.is_series else None
            least = distance * (1 - 1e-6) - (MONTHS_DIFFER if step and step.months else 0)
            least[has_new_label(*sides)] = np.inf
            said = np.where(beyond, _judged(least, self.forecasts), _judged(least, self.gaps))
            table.loc[at, "distance"], table.loc[at, "backtest"] = distance, said
            self.counts.update(pd.DataFrame({"said": said, "beyond": beyond}).value_counts().to_dict())
        return table

    def notes(self) -> list[str]:
        notes = []
        for (said, beyond), count in sorted(self.counts.items()):
            kind, key = ("forecasts", " dataset.holdout=end") if beyond else ("gaps", "")
            sweep = f"kernelgap -m experiment=compare{key}, with this run's dataset and method"
            what = {
                NONE: f"have no backtest of this method on {kind} in this data, or too small a one. Run {sweep}",
                TOO_FAR: f"lie farther from the data than any backtest on {kind}. dataset.holdout_size goes farther",
                FAILED: f"lie at distances where this method's intervals failed in its backtest on {kind}",
            }
            if said != HELD:
                notes.append(f"{count:,} of the rows {what[said]}")
        return notes


def _judged(distance: Array, backtests: Sequence[Limits]) -> Array:
    """A failure in one backtest outweighs a success in another."""
    said = np.full(len(distance), TOO_FAR if backtests else NONE, object)
    for limits in backtests:
        said[(distance <= limits.held) & (said != FAILED)] = HELD
        said[(distance <= limits.tested) & ~(distance <= limits.held)] = FAILED
    return said
