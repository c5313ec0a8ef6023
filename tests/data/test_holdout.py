import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import tides
from kernelgap import Holdout, KernelgapError, from_frame
from kernelgap import data as datasets
from kernelgap.kernels import Matern


def cut(x, seed=0, **keys):
    return from_frame(pd.DataFrame({"x": x, "y": 0.0}), holdout=Holdout(**keys), seed=seed)


@pytest.mark.parametrize(
    ("keys", "held_out"),
    [
        ({}, [4, 5]),
        ({"holdout": "end"}, [8, 9]),
        ({"holdout": "end", "holdout_size": 3}, [7, 8, 9]),
        ({"holdout_size": 0.4}, [3, 4, 5, 6]),
        ({"holdout_from": 1, "holdout_to": 2.5}, [1, 2]),
        ({"holdout": "none"}, []),
    ],
)
def test_sizes_and_bounds(keys, held_out):
    assert cut(range(10), **keys).ood.x[:, 0].tolist() == held_out


def test_bounds_can_be_dates():
    data = from_frame(tides(), holdout=Holdout("end", holdout_from="2020-02-27"))
    assert data.columns.inputs(data.ood)["date"].dt.day.tolist() == [27, 28, 29]


@pytest.mark.parametrize(("bound", "hours"), [("2020-02-03", 24), ("2020-02", 29 * 24), ("2020-02-03 05:00", 1)])
def test_a_day_or_month_is_included_to_its_end(bound, hours):
    assert (
        len(cut(pd.date_range("2020-01-01", periods=2000, freq="h"), holdout_from=bound, holdout_to=bound).ood) == hours
    )


@given(
    st.lists(st.integers(0, 300), min_size=60, max_size=120).filter(lambda x: len(set(x)) >= 20),
    st.sampled_from(["gap", "end"]),
)
def test_folds_are_disjoint_and_cut_between_distinct_values(x, holdout):
    folds = [cut(x, holdout=holdout, fold=fold) for fold in range(8)]
    held_out = [value for each in folds for value in set(each.ood.x[:, 0])]
    assert len(held_out) == len(set(held_out))
    for each in folds:
        train, low, high = each.train.x[:, 0], each.ood.x.min(), each.ood.x.max()
        assert not ((train >= low) & (train <= high)).any()
        assert (train < low).any()
        assert (train > high).any() == (holdout == "gap")


def test_each_task_is_cut_on_its_own_along_the_named_input():
    frame = pd.DataFrame(
        {"task": ["a"] * 5 + ["b"] * 10, "u": np.arange(15) % 2, "v": [*range(5), *range(100, 110)], "y": 0.0}
    )
    data = from_frame(frame, ["u", "v"], "y", task="task", holdout=Holdout("end", holdout_by="V"))
    assert data.ood.x[:, 1].tolist() == [4, 108, 109]


def test_the_seed_draws_the_id_rows_and_leaves_the_ood_rows():
    first, other = (cut(range(100), seed, id_size=0.25) for seed in (0, 1))
    assert (len(first.id), first.test_hash) == (20, other.test_hash)
    assert first.hash == cut(range(100), 0, id_size=0.25).hash != other.hash


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fold": 8}, "between 0 and 7"),
        ({"fold": 0}, "too few"),
        ({"fold": 0, "holdout": "none"}, "every fold would be the same"),
        ({"holdout_size": 9}, "no training rows"),
        ({"holdout_from": 20, "holdout_to": 30}, "No row lies"),
    ],
)
def test_impossible_cuts_are_refused(keys, message):
    with pytest.raises(KernelgapError, match=message):
        cut(range(9), **keys)


@pytest.mark.parametrize(
    ("name", "sizes"),
    {
        "gap": (40, 100, 100),
        "sinc": (106, 0, 44),
        "two_peaks": (140, 0, 60),
        "quasi_periodic": (106, 0, 44),
        "airline": (96, 0, 48),
        "co2": (1780, 0, 445),
        "sunspots": (247, 0, 62),
        "nile": (80, 0, 20),
    }.items(),
)
def test_built_in_datasets(name, sizes):
    data = getattr(datasets, name)()
    assert (len(data.train), len(data.id), len(data.ood)) == sizes


def test_the_gap_problem_is_one_joint_draw():
    draws = [datasets.gap(Matern(0.5, 2.0, 3.0), 5, 2, 3, seed=seed) for seed in range(300)]
    assert all(np.abs(each.ood.x).max() < 0.5 <= np.abs((each.train + each.id).x).min() for each in draws)
    white = [
        np.linalg.solve(
            np.linalg.cholesky(3 * np.exp(-np.abs(each.rows.x - each.rows.x.T) / 2) + 1e-4 * np.eye(10)), each.rows.y
        )
        for each in draws
    ]
    assert np.var(white) == pytest.approx(1, abs=0.08)


@given(st.integers(200, 3000), st.integers(2, 9), st.integers(1, 9))
def test_folds_of_a_given_size_are_disjoint_and_spread_over_the_record(count, folds, size):
    gaps, ends = (
        np.array(
            [cut(range(count), holdout=kind, holdout_size=size, folds=folds, fold=k).ood.x[:, 0] for k in range(folds)]
        )
        for kind in ("gap", "end")
    )
    assert len(np.unique(gaps)) == len(np.unique(ends)) == folds * size
    np.testing.assert_allclose(gaps.mean(1), (np.arange(folds) + 0.5) * count / folds, atol=2.5)
    assert 0 < gaps.min() < gaps.max() < count - 1 == ends.max()
    assert ends.min() < count / 2 + count / (2 * folds) + folds


def test_adjacent_folds_and_rows_past_the_end_are_counted():
    assert [cut(range(100), holdout_size=2, folds=2, fold=k, adjacent=True).ood.x[0, 0] for k in (0, 1)] == [48, 50]
    data = cut(range(100), holdout="end", holdout_from=80, holdout_to=89)
    assert (data.unused, data.notes) == (10, ("10 rows after dataset.holdout_to were neither fitted nor scored",))
