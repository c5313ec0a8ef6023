import numpy as np
import pandas as pd
import pytest

import kernelgap as kg
from kernelgap.inference import Optimize
from kernelgap.kernels import Periodic, Rotation

ALL = kg.Holdout("none")


def nightly(period, nights=120, years=0.5, jitter=0.1, seed=0):
    """A star that is seen on some nights, at uneven hours."""
    rng = np.random.default_rng(seed)
    t = np.sort(rng.choice(int(365 * years), nights, replace=False)) + rng.uniform(-jitter, jitter, nights)
    y = np.sin(2 * np.pi * t / period) + 0.4 * np.sin(4 * np.pi * t / period + 1) + rng.normal(0, 0.15, nights)
    return kg.from_frame(pd.DataFrame({"t": t, "y": y}), holdout=ALL)


@pytest.mark.parametrize(
    ("period", "setting", "sampling"),
    [
        (3.3, None, {"nights": 50}),
        (3.3, kg.Inferred(low=2.6, high=4), {"nights": 50}),
        (0.57, kg.Inferred(low=0.3, high=20), {}),
        (0.1075, None, {"nights": 280, "years": 5}),
        (0.045, None, {"nights": 200, "years": 3}),
    ],
)
def test_a_period_below_two_steps_is_found_with_an_interval_that_holds(period, setting, sampling):
    fitted = kg.fit(nightly(period, **sampling), Periodic(setting), inference=Optimize())
    estimate, lower, upper = fitted.summary().loc["period"]
    assert abs(estimate - period) < upper - lower < 0.01 * period
    assert not any("rivals" in note for note in fitted.notes)


def test_an_alias_that_fits_as_well_is_named():
    fitted = kg.fit(nightly(3.3, jitter=0.0005), Periodic(kg.Inferred(low=0.6, high=5)), inference=Optimize())
    (note,) = (note for note in fitted.notes if "close rivals" in note)
    assert (
        sum(alias in f"{note} {fitted.hyperparameters['period']:.3f}" for alias in ("3.3", "3.29", "1.43", "0.76")) > 1
    )


def test_the_calendars_cycles_are_among_the_starts():
    noise = np.random.default_rng(0).standard_normal(24 * 40)
    data = kg.from_frame(pd.DataFrame({"t": pd.date_range("2020", periods=len(noise), freq="h"), "y": noise}))
    process = kg.methods.GaussianProcess(Periodic()).process(data.training)[1]
    assert {1.0, 7.0} <= set(process.hyperparameters["period"].starts.round(2).ravel())


def test_a_start_is_the_only_place_that_is_searched():
    process = kg.methods.GaussianProcess(Rotation(period=kg.Inferred(start=9.0))).process(nightly(3.3).training)[1]
    assert process.hyperparameters["period"].starts.tolist() == [[9.0]]
