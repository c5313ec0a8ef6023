"""Every kernel, model and inference method on a GPU, against the CPU. Without a GPU these are skipped."""

import pickle

import gpytorch
import numpy as np
import pandas as pd
import pytest
import torch

import kernelgap as kg
from helpers import ROOT, artifact, runs, tides, wave
from kernelgap.inference import Bayes, Optimize
from kernelgap.kernels import FKL, Matern
from kernelgap.models import DCT, GP, Deep, Interpolator, StudentT

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

QUICK, SAMPLED = Optimize(2, 60), Bayes(iterations=16)
KERNELS = sorted({file.stem for file in (ROOT / "conf" / "kernel").glob("*.yaml")} - {"fkl", "formula", "category"})


def growth(rows=60):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"lon": rng.uniform(0, 9, rows), "lat": rng.uniform(40, 45, rows), "light": rng.random(rows)})
    table["site"] = rng.choice(["north", "south"], rows)
    table["y"] = np.sin(table["lon"]) + 2 * table["light"] + (table["site"] == "north") + rng.normal(0, 0.1, rows)
    return table


def labelled():
    return kg.from_frame(growth(), ["lon", "site"], "y", covariates=["light"])


def mapped():
    return kg.from_frame(growth(), ["lon", "lat"], "y")


def positive():
    return kg.from_frame(tides(400).assign(level=lambda table: np.exp(table["level"] / 3)))


CASES = {name: (wave, name, GP(), QUICK) for name in KERNELS} | {
    "even": (lambda: wave(even=True), "matern + periodic", GP(), QUICK),
    "product": (lambda: wave(dims=2), "(rbf + linear) * periodic(x0) + matern12", GP(), QUICK),
    "foreign": (wave, gpytorch.kernels.RQKernel(), GP(), QUICK),
    "tasks": (lambda: wave(tasks=3, even=True), Matern(), GP(), QUICK),
    "uneven_tasks": (lambda: wave(tasks=3, y_err=True), Matern(), GP("linear"), None),
    "labels": (labelled, Matern(), GP(), None),
    "sphere": (mapped, Matern(), GP(), None),
    "student_t": (wave, Matern(), StudentT(), Bayes(samples=20)),
    "dct": (wave, Matern(1.5), DCT(nodes=30), QUICK),
    "deep": (wave, Matern(2.5), Deep(), Optimize(1, 10)),
    "interpolator": (wave, "random_walk", Interpolator(), QUICK),
    "refined": (positive, Matern(1.5), GP(warp="boxcox", outliers=True, noise="varying", calibrate=True), None),
    "part": (lambda: wave(1500, 2), Matern(2.5), GP(), None),
    "fkl": (wave, FKL(), GP(), SAMPLED),
    "fkl_tasks": (lambda: wave(tasks=3, even=True), FKL(), GP(), SAMPLED),
    "fkl_inputs": (lambda: wave(dims=2), FKL(shared=False), GP(), SAMPLED),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_fit_on_a_gpu_is_the_cpus(case, tmp_path):
    data, method = case[0](), case[1:]
    on_gpu, on_cpu = kg.fit(data, *method, device="cuda"), kg.fit(data, *method)
    assert kg.score(on_gpu, data)["nlml_train"] == pytest.approx(kg.score(on_cpu, data)["nlml_train"], abs=0.05)
    assert on_gpu.summary().index.equals(on_cpu.summary().index)

    def results(fitted):
        later, rng = fitted.condition(data.ood[::2]).distribution(data.ood), np.random.default_rng(0)
        assert np.isfinite(fitted.sample(data.ood, 3, rng)).all()
        return [*kg.score(fitted, data).values(), *later.mean, *later.std]

    # A stored model opens on the CPU, which does the algebra again at the same hyperparameters.
    on_gpu.save(tmp_path / "model.npz")
    for copy in (kg.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(on_gpu))):
        np.testing.assert_allclose(results(copy), results(on_gpu), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "overrides",
    [
        "",
        "inference=lengthscale decay_rate=true",
        "method=dct decay_rate=true",
        "method=deep decay_rate=true inference.iterations=10",
        "kernel=spectral_mixture dataset=two_peaks",
        "kernel=fkl dataset=sinc inference.iterations=16",
        "kernel=fkl dataset=sinc inference.iterations=16 inference.sampler=elliptical",
        "kernel=seasonal dataset=nile kernel.period=10",
        "kernel=sho dataset=sunspots",
        "dataset=csv dataset.path=t.csv dataset.x=[lon,lat] dataset.y=y",
        "dataset=csv dataset.path=t.csv dataset.x=[lon,light,site] dataset.y=y",
    ],
)
def test_a_run_on_a_gpu_is_plotted_stored_and_rerun(overrides, kernelgap, folder):
    growth().to_csv("t.csv", index=False)
    run_id = kernelgap("device=cuda", *overrides.split()).run_id
    assert artifact(folder, run_id, "posterior.png").stat().st_size > 10_000
    assert "Reproduced" in kernelgap("rerun", run_id).out


def test_a_sweep_shares_one_gpu(shell, folder):
    shell("-m", "device=cuda,cpu", "kernel=rbf", "inference=optimize", "seed=0,1")
    losses = pd.DataFrame([run.data.params | run.data.metrics for run in runs(folder, "FINISHED")])
    by_device = losses.pivot(index="seed", columns="device", values="nlml_train")
    np.testing.assert_allclose(by_device["cuda"], by_device["cpu"], atol=1e-5)
