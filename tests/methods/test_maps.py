"""Maps, tables and their folds."""

import io

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import haversine_distances

import kernelgap as kg
from helpers import artifact, gram, runs
from kernelgap.evaluation.predictions import predictions
from kernelgap.evaluation.variogram import variogram
from kernelgap.inference import Optimize
from kernelgap.kernels import RBF, Matern, RandomWalk
from kernelgap.methods import Trees
from kernelgap.models import GP
from kernelgap.plots import plot_effects, plot_map

ALL = kg.Holdout("none")
RADIUS = 6371.0088


def survey(rows=150, kernel=None, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(0, 10, (rows, 2)), columns=["east", "north"])
    covariance = gram(kernel or Matern(1.5, 2.0, 1.0), table) + 0.01 * np.eye(rows)
    return table.assign(y=np.linalg.cholesky(covariance) @ rng.standard_normal(rows))


@given(angle=st.floats(-130, 130))
def test_a_rotated_kernel_is_the_plain_one_on_turned_inputs(angle):
    x, turn = np.random.default_rng(0).normal(size=(8, 2)), np.radians(angle)
    turned = x @ np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    ours = Matern(1.5, [3.0, 0.5], 2.0, rotated=True, angle=angle)
    np.testing.assert_allclose(gram(ours, x), gram(Matern(1.5, [3.0, 0.5], 2.0), turned), atol=1e-7)
    (coordinates,) = ours.coordinates(torch.tensor(x), ours.starts())
    np.testing.assert_allclose(coordinates, turned / [3.0, 0.5], atol=1e-12)


def test_a_grain_is_found_and_a_shared_lengthscale_is_one():
    data = kg.from_frame(
        survey(kernel=Matern(1.5, [6.0, 1.0], 1.0, rotated=True, angle=120.0)), ["east", "north"], "y", holdout=ALL
    )
    line = kg.fit(data).findings[0]
    assert int(line.partition(" at ")[2].partition("°")[0]) == pytest.approx(120, abs=8)
    assert [name for name in kg.fit(data, RBF(isotropic=True)).hyperparameters if "length" in name] == ["lengthscale"]
    with pytest.raises(kg.KernelgapError, match="no effect without rotated"):
        RBF(angle=3.0)


@pytest.mark.parametrize("centre", [(180, -20), (0, 87), (30, 45)], ids=["date line", "pole", "plain"])
def test_geographic_distances_are_in_km_on_the_sphere(centre, tmp_path):
    rng = np.random.default_rng(0)
    lon = (centre[0] + rng.uniform(-1, 1, 40) * (180 if centre[1] > 80 else 5) + 180) % 360 - 180
    table = pd.DataFrame({"lat": centre[1] + rng.uniform(-3, 3, 40), "lon": lon, "y": rng.normal(size=40)})
    data = kg.from_frame(table, ["lat", "lon"], "y", geographic=True, holdout=kg.Holdout("random"))
    arcs = haversine_distances(np.radians(data.rows.x))
    covariance = np.exp(-2 * RADIUS * np.sin(arcs / 2) / 300) + 0.04 * np.eye(40)
    seen, held = data.split == 0, data.split > 0
    fitted = kg.fit(data, Matern(0.5, 300.0, 1.0), GP(0.0, 0.2))
    found = predictions(fitted, data)[held]
    np.testing.assert_allclose(
        found["mean"], covariance[held][:, seen] @ np.linalg.solve(covariance[seen][:, seen], data.train.y)
    )
    np.testing.assert_allclose(found["distance"], RADIUS * arcs[held][:, seen].min(1))
    formula = "matern32(lengthscale=[300, 100], variance=1, rotated=true, angle=20) + rbf(lengthscale=900, variance=1)"
    models = GP(0.0, 0.2, "dense"), GP(0.0, 0.2, "vecchia", neighbours=40)
    pd.testing.assert_frame_equal(*(kg.fit(data, formula, model).predict(table) for model in models), atol=1e-6)
    for rival in (kg.fit(data, RandomWalk()), kg.fit(data, Trees(iterations=3))):
        pd.testing.assert_frame_equal(rival.predict(table.assign(lon=lon % 360)), rival.predict(table), atol=1e-4)
    fitted = kg.fit(data)
    fitted.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(
        kg.load(tmp_path / "model.npz").predict(table.assign(lon=lon % 360)), fitted.predict(table)
    )
    assert np.ptp(plot_map(fitted, data).axes[0].get_xlim()) < (1400 if centre[1] > 80 else 11)
    with pytest.raises(kg.KernelgapError, match="no latitude"):
        fitted.predict(table.assign(lat=95.0))


def test_space_and_time_go_together_in_a_formula():
    table = pd.concat([survey(20).assign(day=day) for day in range(4)]).assign(y=lambda t: t["y"] + t["day"] / 5)
    data = kg.from_frame(
        table, ["east", "north", "day"], "y", geographic=True, holdout=kg.Holdout("gap", holdout_by="day")
    )
    fitted = kg.fit(data, "matern32(east, north) * matern12(day)", inference=Optimize())
    assert fitted.hyperparameters["matern32.lengthscale"] > 100  # km, where the map is 10 degrees wide
    assert kg.score(fitted, data)["rmse_ood"] < 0.1


def test_the_variogram_sets_the_data_beside_the_kernel():
    data = kg.from_frame(survey(500, Matern(0.5, 0.7, 1.0)), ["east", "north"], "y", holdout=ALL)
    bins = variogram(kg.fit(data, Matern(0.5, 0.7, 1.0), GP(0.0, 0.1)))
    np.testing.assert_allclose(bins["kernel"], 1.01 - np.exp(-bins["distance"] / 0.7), atol=0.01)
    np.testing.assert_allclose(bins["data"], bins["kernel"], rtol=0.3, atol=0.03)


@pytest.mark.parametrize("size", [None, 0.05])
@pytest.mark.parametrize("kind", ["blocks", "groups", "random"])
def test_folds_are_disjoint_and_keep_their_promise(kind, size):
    table = survey(200).assign(site=np.arange(200) // 5)
    by = "site" if kind == "groups" else None
    holdouts = [kg.Holdout(kind, size, holdout_by=by, fold=fold) for fold in range(8)]
    held = np.array([kg.from_frame(table, ["east", "north"], "y", holdout=holdout).split > 0 for holdout in holdouts])
    assert set(held.sum(0)) == ({0, 1} if size else {1})
    assert set(held.sum(1)) == {10 if size else 25}
    for fold in held:
        if kind == "groups":
            assert not set(table["site"][fold]) & set(table["site"][~fold])
        assert (np.ptp(table[["east", "north"]][fold].to_numpy(), axis=0).prod() < 20) == (kind == "blocks")


def test_a_tables_columns_are_named_and_drawn_and_a_new_label_is_less_sure():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((120, 3)), columns=["dose", "idle", "heat"]).assign(batch=list("abcd") * 30)
    table["y"] = 4 * table["dose"] ** 2 - table["heat"] + (table["batch"] == "b") + rng.normal(0, 0.05, 120)
    fitted = kg.fit(data := kg.from_frame(table, ["dose", "idle", "heat", "batch"], "y", holdout=ALL))
    assert fitted.findings[0].startswith("what matters: dose")
    assert fitted.findings[1] == "little or no effect: idle"
    assert (fitted.predict(table.assign(batch="new"))["std"] > 3 * fitted.predict(table)["std"]).all()
    axes = plot_effects(fitted, data).axes
    assert [one.get_xlabel() for one in axes] == ["dose", "batch", "heat", "idle"]
    dose, effect = axes[0].lines[-2].get_data()
    assert np.ptp(effect - 4 * dose**2) < 0.2


def test_collinear_covariates_get_one_coefficient_and_a_note():
    table = survey(40).assign(double=lambda t: 2 * t["north"] + 3)
    plain, doubled = (kg.from_frame(table, "east", "y", covariates=names) for names in (["north"], ["north", "double"]))
    fitted = kg.fit(doubled, Matern(1.5))
    assert kg.score(fitted, doubled) == pytest.approx(kg.score(kg.fit(plain, Matern(1.5)), plain), rel=1e-3)
    assert "effect of double" in fitted.notes[0]


def test_from_a_file_to_a_map_and_a_comparison_on_blocks(kernelgap, folder):
    survey(60).to_csv("t.csv", index=False)
    table = ("dataset=csv", "dataset.path=t.csv", "dataset.x=[east,north]", "dataset.y=y")
    run_id = kernelgap(*table, "kernel=matern32", "kernel.rotated=true").run_id
    assert artifact(folder, run_id, "map.png").stat().st_size > 20_000
    grid = pd.read_csv(io.StringIO(kernelgap("predict", run_id, "--grid", 7).out))
    assert (len(grid), grid["east"].nunique(), grid["north"].max()) == (49, 7, pytest.approx(survey(60)["north"].max()))
    kernelgap("-m", "experiment=compare", *table[1:], "method=mean", "dataset.folds=4", "dataset.fold=0")
    held = pd.read_csv(artifact(folder, runs(folder)[-1].info.run_id, "predictions.csv")).query("split == 'ood'")
    assert np.ptp(held[["east", "north"]].to_numpy(), axis=0).max() < 7
