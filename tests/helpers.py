import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from kernelgap.data import Columns, Dataset
from kernelgap.evaluation.predictions import predictions
from kernelgap.evaluation.scores import scores
from kernelgap.observations import Observations
from kernelgap.tracking.location import sqlite_uri

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


@dataclass
class Result:
    code: int
    out: str
    err: str

    def expect(self, ok):
        assert (self.code == 0) == ok, self.out + self.err
        assert "Traceback" not in self.err, self.err
        return self

    @property
    def run_id(self):
        return re.search(r"^Run (\w{32})", self.out, re.MULTILINE)[1]


class Shell:
    def __init__(self, folder):
        self.folder, self.started = folder, []

    def start(self, *words, program="kernelgap", env=None, **options):
        process = subprocess.Popen(
            [BIN / program, *map(str, words)],
            **{"cwd": self.folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
            env=os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | (env or {}),
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def __call__(self, *words, ok=True, **options):
        process = self.start(*words, **options)
        out, err = process.communicate(timeout=280)
        return Result(process.returncode, out, err).expect(ok)

    def kill_all(self):
        for process in self.started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


def client(folder):
    """A plain MLflow client, as a user would make one."""
    from mlflow import MlflowClient

    return MlflowClient(sqlite_uri(folder / "mlruns" / "mlflow.db"))


def runs(folder, status=None):
    store = client(folder)
    ids = [each.experiment_id for each in store.search_experiments() if each.name != "reports"]
    return [run for run in store.search_runs(ids, order_by=["start_time ASC"]) if status in (None, run.info.status)]


def artifact(folder, run_id, name):
    return Path(client(folder).download_artifacts(run_id, name, str(folder / "downloads" / run_id)))


def results(run):
    return {key: value for key, value in run.data.metrics.items() if not key.startswith("seconds")}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def gram(kernel, x1, x2=None):
    a, b = (torch.tensor(np.asarray(x, dtype=float).reshape(len(x), -1)) for x in (x1, x1 if x2 is None else x2))
    kernel.check_inputs(torch.cat([a, b]))
    return kernel.between(a, b)(kernel.starts()).detach().numpy()


def on_data(kernel, x, y):
    return kernel.adapt(x, y).kernel


def scores_by_task(fitted, data):
    return pd.DataFrame(scores(fitted, data, predictions(fitted, data))[1], data.columns.tasks)


def wave(rows=40, dims=1, seed=0, tasks=1, y_err=False, even=False):
    """A noisy wave, with random ID rows and OOD rows in the middle of the first input."""
    rng = np.random.default_rng(seed)
    x = np.tile(np.linspace(0, 10, rows)[:, None], (tasks, dims)) if even else rng.uniform(0, 10, (rows * tasks, dims))
    task = np.repeat(np.arange(tasks), rows)
    y = (1 + task) * (np.sin(x.sum(1)) + 0.3 * x[:, 0] + 0.2 * rng.standard_normal(len(x))) + 5 * task
    split = np.where(np.abs(x[:, 0] - 5) < 1, 2, rng.random(len(x)) < 0.15)
    columns = Columns(
        tuple(f"x{d}" for d in range(dims)),
        "y",
        (False,) * dims,
        None,
        "series" if tasks > 1 else None,
        tuple(map(str, range(tasks))),
    )
    return Dataset(Observations.of(x, y, rng.uniform(0.05, 0.3, len(x)) * y_err, task), split, columns)


def tides(rows=60):
    days = np.arange(rows)
    level = np.sin(days / 2) + 0.02 * days + 0.1 * np.random.default_rng(0).standard_normal(rows)
    return pd.DataFrame({"date": pd.date_range("2020-01-01", periods=rows), "level": level.round(4)})
