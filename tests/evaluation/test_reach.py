"""Scores by distance, on simulated errors whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from kernelgap.evaluation.layout import Layout
from kernelgap.evaluation.reach import Reach, pooled

DISTANCE = np.r_[1:17, 16:0:-1].astype(float)


def simulated(spreads, units=40, seed=0):
    """Each method's errors have the given spread at each distance, half of it shared by a gap. All claim 1."""
    rng, runs = np.random.default_rng(seed), {}
    for method, spread in spreads.items():
        for unit in range(units):
            mean = spread * (rng.normal() + rng.normal(size=len(DISTANCE))) / 2**0.5
            rows = {"y": 0.0, "mean": mean, "lower": mean - 1.96, "upper": mean + 1.96, "level": 50.0, "gap": 1}
            runs[method, str(unit)] = pd.DataFrame(rows | {"distance": DISTANCE, "row": range(len(DISTANCE))})
    return pooled(runs)


def test_each_limit_is_where_the_method_stops_deserving_it():
    spreads = {
        "sound": 0.7,
        "fails far": np.where(DISTANCE <= 4, 0.7, 1.9),
        "no better far": np.where(DISTANCE <= 4, 0.1, 0.95),
        "never": 3.0,
        "rival": np.where(DISTANCE <= 4, 2.0, 0.6),
    }
    reach = Reach.of(simulated(spreads), ("rival", "never"))
    assert reach.rival == "rival"
    limits = {name: list(vars(reach.limits(name)).values()) for name in spreads}
    assert limits["sound"][:2] == [16, 16]
    assert limits["fails far"] == [16, 4, 4]
    assert limits["no better far"] == [16, 16, 4]
    assert np.isnan(limits["never"][1:]).all()


def test_bands_are_cluster_robust():
    rows = simulated({"a": 1.6}, units=12)
    curve = Reach.of(rows).curves.loc["a"]
    own = rows[rows["distance"] <= curve["reach"].iloc[0]]
    fit = sm.OLS(own["inside"].astype(float), np.ones(len(own))).fit(
        "pinv", "cluster", {"groups": own["cluster"]}, True
    )
    assert curve[["coverage_lower", "coverage_upper"]].iloc[0].tolist() == pytest.approx(
        fit.conf_int().iloc[0].tolist()
    )
    assert curve["rmse"].iloc[0] == pytest.approx(own["square"].mean() ** 0.5)


def test_two_gaps_vouch_for_nothing_and_one_long_gap_does_not_stretch_the_reach():
    assert np.isnan(Reach.of(simulated({"a": 1.0}, units=2)).limits("a").tested)
    rows = simulated({"a": 0.5}, units=8)
    rows.loc[rows["unit"] == "0", "distance"] *= 10
    assert Reach.of(rows).limits("a").held == 16


@pytest.mark.parametrize(
    ("days", "words"), [(1 / 24, "1 hour"), (0.5, "12 hours"), (31, "1 month"), (10, "10 days"), (1827, "5 years")]
)
def test_a_distance_in_time_is_said_in_its_own_unit(days, words):
    assert Layout("series", ["t"], "y", True, [], False).in_words(days) == words
