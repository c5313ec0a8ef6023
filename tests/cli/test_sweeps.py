"""Sweeps with real processes, launchers and stores, and the ways in which they break."""

import os
import resource
import shlex
import shutil
import signal
import socket
import sys

import pandas as pd
import psutil
import pytest

from helpers import ROOT, artifact, client, free_port, results, runs, tides, wait_for
from kernelgap.tracking import provenance
from kernelgap.tracking.store import Store

SWEEP = ("-m", "seed=0,1", "method=rbf,matern")
QUICK = ("method=rbf", "kernel.lengthscale=0.2", "kernel.variance=1")
FAULTY = """
import os, time
from pathlib import Path
import kernelgap.kernels
from constants import LENGTHSCALE

class Kernel(kernelgap.kernels.RBF):
    def __init__(self, fault: str):
        super().__init__(LENGTHSCALE, 1.0)
        self.fault = fault

    def profile(self, r, values):
        if self.fault == "raise":
            raise RuntimeError("on purpose")
        if self.fault == "memory":
            bytearray(10**15)
        if self.fault == "kill":
            os.kill(os.getpid(), 9)
        while self.fault == "hang" and not Path("go").exists():
            time.sleep(0.1)
        return super().profile(r, values)
"""


@pytest.fixture
def faulty(folder):
    for module in ("faulty", "constants"):  # each test has its own
        sys.modules.pop(module, None)
    provenance.user_modules.cache_clear()
    (folder / "faulty.py").write_text(FAULTY)
    (folder / "constants.py").write_text("LENGTHSCALE = 0.2\n")
    (folder / "own" / "kernel").mkdir(parents=True)
    (folder / "own" / "kernel" / "faulty.yaml").write_text("_target_: faulty.Kernel\nfault: none\n")
    return "-m", "--config-dir=own", "kernel=faulty"


def by_job(folder):
    return {
        (run.data.tags["kernelgap.method"], run.data.params["seed"]): results(run) for run in runs(folder, "FINISHED")
    }


@pytest.mark.parametrize(
    "engine",
    [
        "hydra/launcher=local",
        pytest.param("hydra/sweeper=basic", marks=pytest.mark.slow),
        *(pytest.param(f"hydra/launcher={name}", marks=pytest.mark.slow) for name in ("joblib", "submitit_local")),
    ],
)
def test_every_launcher_gives_the_same_numbers_from_an_empty_store(kernelgap, shell, folder, engine):
    sweep = ("-m", "seed=1", "dataset.n_id=0") if "submitit" in engine else SWEEP
    table = kernelgap(*sweep).out
    (other := folder / "other").mkdir()
    result = shell(*sweep, engine, cwd=other)
    assert by_job(other) == by_job(folder) != {}
    assert result.out == table or "sweeper" in engine
    assert [each.name for each in other.iterdir()] == ["mlruns"]
    assert not list(other.rglob("*.pkl"))


@pytest.mark.slow
def test_a_job_that_raises_runs_out_of_memory_or_is_killed_fails_alone(shell, folder, faulty):
    result = shell(*faulty, "kernel.fault=raise,kill,memory,none", ok=False)
    assert {run.data.params["kernel.fault"]: run.info.status for run in runs(folder)} == {
        "raise": "FAILED",
        "kill": "FAILED",
        "memory": "FAILED",
        "none": "FINISHED",
    }
    for fault, cause in (("raise", "on purpose"), ("kill", "process died"), ("memory", "MemoryError")):
        lines = result.err.splitlines()
        assert cause in lines[next(n for n, line in enumerate(lines) if line.endswith(f"kernel.fault={fault}")) - 1]


def test_a_bad_file_fails_alone_and_a_misspelt_column_stops_the_sweep(kernelgap, folder):
    tides().to_csv("good.csv", index=False)
    (folder / "bad.csv").write_text("date,level\n2020-01-01,high\n")
    assert (
        "Did you mean level"
        in kernelgap("-m", "dataset=csv", "dataset.path=good.csv", "dataset.y=level,levle", ok=False).err
    )
    assert not runs(folder)
    error = kernelgap("-m", "dataset=csv", "dataset.path=bad.csv,good.csv", "kernel=rbf", ok=False).err
    assert [run.info.status for run in runs(folder)] == ["FAILED", "FINISHED"]
    command = shlex.split(next(line for line in error.splitlines() if line.startswith("  kernelgap")))
    assert "'high' is not a number" in kernelgap(*command[1:], ok=False).err


@pytest.mark.slow
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_sweep_leaves_no_worker_and_resumes(shell, kernelgap, folder, faulty, sent):
    sweep = (*faulty, "kernel.fault=none,hang", "seed=0,1")
    process = shell.start(
        *sweep, "hydra.launcher.n_jobs=2", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    )
    wait_for(lambda: [run.data.params.get("kernel.fault") for run in runs(folder, "RUNNING")] == ["hang"] * 2)
    family = psutil.Process(process.pid).children(recursive=True)
    (os.killpg if sent == signal.SIGINT else os.kill)(process.pid, sent)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode != 0
    wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family), 20)
    for run in runs(folder, "FINISHED"):
        assert len(pd.read_csv(artifact(folder, run.info.run_id, "predictions.csv"))) == 240
    (folder / "go").touch()
    assert "2 finished, 2 reused" in kernelgap(*sweep, "tracking.resume=true").err
    assert sorted(run.info.status for run in runs(folder)) == ["FINISHED"] * 4 + ["KILLED"] * 2


@pytest.mark.slow
def test_resume_never_reuses_a_run_whose_config_data_or_code_differs(kernelgap, shell, folder, faulty):
    tides().to_csv("t.csv", index=False)
    words = (*faulty[1:], "dataset=csv", "dataset.path=t.csv", "tracking.resume=true")
    assert ["reused" in kernelgap(*words, *more).out for more in ([], [], ["model.mean=0"])] == [False, True, False]
    tides(61).to_csv("t.csv", index=False)
    assert "reused" not in kernelgap(*words).out
    assert "reused" in shell(*words).out
    (folder / "constants.py").write_text("LENGTHSCALE = 0.25\n")
    assert "reused" not in shell(*words).out


def test_resume_closes_a_dead_run_from_another_host(kernelgap, folder):
    run_id = kernelgap(*QUICK).run_id
    client(folder).update_run(run_id, status="RUNNING")
    client(folder).set_tag(run_id, "kernelgap.host", socket.gethostname() + "-elsewhere")
    kernelgap(*QUICK, "seed=1")
    assert runs(folder)[0].info.status == "RUNNING"
    kernelgap(*QUICK, "tracking.resume=true")
    assert [run.info.status for run in runs(folder)] == ["KILLED", "FINISHED", "FINISHED"]


@pytest.mark.slow
def test_four_sweeps_at_once_on_an_empty_store_lose_nothing(shell, folder):
    shutil.rmtree(folder / "mlruns")
    started = [shell.start("-m", f"seed=range({3 * n},{3 * n + 3})", *QUICK, "hydra/launcher=basic") for n in range(4)]
    assert [(each.communicate(timeout=250)[1], each.returncode)[1] for each in started] == [0] * 4
    assert sorted(int(run.data.params["seed"]) for run in runs(folder, "FINISHED")) == list(range(12))


@pytest.mark.slow
def test_a_write_that_the_disk_refuses_fails_the_job_and_resume_redoes_it(kernelgap, shell, folder):
    """A limit on file size, above the store's and below that of a long run's predictions, stands in for a full disk."""
    sweep = (
        "-m",
        "kernel=matern12",
        "kernel.lengthscale=1",
        "kernel.variance=1",
        "dataset.n_id=10,40000",
        "hydra/launcher=basic",
    )
    limit = (folder / "mlruns" / "mlflow.db").stat().st_size + 500_000
    error = shell(*sweep, ok=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))).err
    assert "tracking store" in error
    assert "File too large" in error
    assert "1 finished, 1 reused" in kernelgap(*sweep, "tracking.resume=true").err


def test_an_unreachable_server_is_one_line_without_its_password(kernelgap, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    error = kernelgap(f"tracking.uri=http://ada:hunter2@127.0.0.1:{free_port()}", ok=False).err
    assert "does not answer" in error
    assert "hunter2" not in error


def test_a_deleted_experiments_name_can_be_used_again(kernelgap, folder):
    kernelgap(*QUICK)
    client(folder).delete_experiment(runs(folder)[0].info.experiment_id)
    run_id = kernelgap(*QUICK).run_id
    assert [run.info.run_id for run in runs(folder)] == [run_id]


def test_an_awkward_key_and_a_long_value_lose_no_params(kernelgap, folder):
    kernelgap(*QUICK, "+tracking.tags.a$b=" + "x" * 7000)
    params = runs(folder, "FINISHED")[0].data.params
    assert (len(params["tracking.tags.a_b"]), params["seed"]) == (6000, "0")


def test_report_writes_its_tables_logs_its_figures_and_reads_what_the_client_reads(kernelgap, folder):
    kernelgap("-m", "seed=range(3)", *QUICK[::2], "kernel.lengthscale=0.1,0.3")
    kernelgap(*QUICK[::2], "kernel.lengthscale=0.1")
    result = kernelgap("report", "--csv", "t.csv", "--markdown", "t.md", "--latex", "t.tex")
    table = pd.read_csv("t.csv").set_index("method")
    expected = pd.Series([run.data.metrics["rmse_ood"] for run in runs(folder)[:6:2]])
    assert table.loc["rbf kernel.lengthscale=0.1", ["runs", "rmse_ood", "rmse_ood_se"]].tolist() == pytest.approx(
        [3, expected.mean(), expected.sem()]
    )
    assert all(
        f"{expected.mean():.4g}" in text
        for text in (result.out, (folder / "t.md").read_text(), (folder / "t.tex").read_text())
    )
    assert artifact(folder, result.err.split("in run ")[1][:32], "1-gap.png").stat().st_size > 10_000
    assert "mean rank" in kernelgap("report", "--baseline", "rbf kernel.lengthscale=0.1").out
    store = Store.open()
    experiment = store.find_experiment(None)[1]
    assert {run["run_id"]: run for run in store.runs(experiment)} == {
        run["run_id"]: run for run in store.search([experiment])
    }


@pytest.mark.slow
def test_an_interrupted_reproduction_closes_its_runs(shell, folder):
    process = shell.start(
        *("-m", "papers", "depth"),
        program="python",
        env={"PYTHONPATH": str(ROOT / "scripts")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_for(lambda: runs(folder, "RUNNING"), 200)
    os.killpg(process.pid, signal.SIGINT)
    error = process.communicate(timeout=60)[1]
    assert "Interrupted" in error
    assert "Traceback" not in error
    assert not runs(folder, "RUNNING")
