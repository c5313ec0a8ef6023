import gc
import os
import shutil
import signal
import sys

import pytest
from hypothesis import settings

from helpers import Result, Shell

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # or one worker's idle threads spin on another's core
gc.set_threshold(100_000)  # as the command does


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """MLflow's migrations take over a second, so most tests start from a copy of this."""
    from kernelgap.tracking import local

    folder = tmp_path_factory.mktemp("store") / "mlruns"
    local.create(folder / "mlflow.db")
    (folder / "artifacts").mkdir()
    return folder


@pytest.fixture
def folder(tmp_path, monkeypatch, empty_store):
    shutil.copytree(empty_store, tmp_path / "mlruns")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def kernelgap(folder, monkeypatch, capsys):
    """The command, in this process, which saves seconds of imports. Sweeps use Hydra's basic launcher."""
    from kernelgap.cli.main import main

    environment, handler = dict(os.environ), signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def call(*words, ok=True):
        launcher = ["hydra/launcher=basic"] * (
            "-m" in words and not any("hydra/launcher" in str(each) for each in words)
        )
        monkeypatch.setattr(sys, "argv", ["kernelgap", *map(str, words), *launcher])
        capsys.readouterr()
        return Result(main(), *capsys.readouterr()).expect(ok)

    yield call
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def shell(folder):
    """The installed command, in processes of its own."""
    shell = Shell(folder)
    yield shell
    shell.kill_all()
