"""Stores that are old, foreign, read-only or gone, and machines with limits."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import mlflow
import pytest
import sqlalchemy
import torch
from alembic import command
from alembic.config import Config
from mlflow.store.tracking.dbmodels.initial_models import Base

from helpers import ROOT, client, free_port, runs, wait_for
from kernelgap import KernelgapError
from kernelgap.cli import preflight
from kernelgap.cli.compose import Composer, config_loader
from kernelgap.runtime import resources
from kernelgap.tracking import local, location, schema
from kernelgap.tracking.server import serving, watching
from kernelgap.tracking.store import Store

QUICK = ("kernel=rbf", "kernel.lengthscale=0.2", "kernel.variance=1")


def query(file, statement):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement).fetchall()


def revision(file):
    return query(file, "SELECT version_num FROM alembic_version")[0][0]


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    """A database as MLflow made it five revisions ago."""
    file = tmp_path_factory.mktemp("older") / "mlflow.db"
    config = Config()
    config.set_main_option("script_location", str(Path(mlflow.__file__).parent / "store" / "db_migrations"))
    config.set_main_option("sqlalchemy.url", f"sqlite:///{file}")
    with (engine := sqlalchemy.create_engine(f"sqlite:///{file}")).begin() as connection:
        Base.metadata.create_all(connection)
        config.attributes["connection"] = connection
        command.upgrade(config, schema.revisions()[5])
    engine.dispose()
    query(file, "INSERT INTO experiments (experiment_id, name, lifecycle_stage) VALUES (0, 'Default', 'active')")
    return file


def test_anothers_database_is_upgraded_only_when_asked(kernelgap, folder, older):
    shutil.copy(older, "theirs.db")
    store = ("--tracking-uri", "sqlite:///theirs.db")
    for words in (("report", *store), ("ui", *store), ("-m", "tracking.uri=sqlite:///theirs.db")):
        assert "kernelgap migrate" in kernelgap(*words, ok=False).err
    assert Path("theirs.db").read_bytes() == older.read_bytes()
    backup = kernelgap("migrate", *store).out.split()[-1]
    assert (revision(backup), revision("theirs.db")) == (schema.revisions()[5], schema.revisions()[0])
    kernelgap(*QUICK, "tracking.uri=sqlite:///theirs.db")
    assert "up to date" in kernelgap("migrate", *store).out


def test_our_own_is_upgraded_after_a_backup(kernelgap, folder, older):
    shutil.copy(older, file := folder / "mlruns" / "mlflow.db")
    query(file, f"INSERT INTO experiment_tags (key, value, experiment_id) VALUES ('{local.OWNED_TAG}', 'true', 0)")
    assert "Upgraded" in kernelgap(*QUICK).err
    assert [revision(each) for each in file.parent.glob("*.backup")] == [schema.revisions()[5]]


def test_a_later_or_unrelated_database_is_left_alone(kernelgap, folder):
    query("mlruns/mlflow.db", "UPDATE alembic_version SET version_num = 'future'")
    assert "later MLflow" in kernelgap("report", ok=False).err
    query("other.db", "CREATE TABLE invoices (id)")
    assert "something other than MLflow" in kernelgap("tracking.uri=sqlite:///other.db", ok=False).err
    assert query("other.db", "SELECT name FROM sqlite_master") == [("invoices",)]


@pytest.mark.skipif(find_spec("boto3") is not None, reason="needs boto3 to be absent")
def test_an_artifact_store_without_its_library_is_refused_first(kernelgap, folder):
    client(folder).create_experiment("kernelgap", "s3://bucket/runs")
    assert "pip install boto3" in kernelgap(*QUICK, ok=False).err
    assert not runs(folder)


def test_databricks_is_no_folder():
    assert [location.resolve(uri) for uri in ("databricks", "databricks://lab")] == ["databricks", "databricks://lab"]


@pytest.mark.skipif(sys.platform != "linux", reason="root is held to file modes through setpriv")
@pytest.mark.slow
def test_a_read_only_store_install_and_home_and_a_long_tmpdir(kernelgap, shell, folder):
    kernelgap("-m", *QUICK, "seed=0,1")
    shutil.copytree("mlruns", folder / "locked" / "mlruns")
    for part, place in (("src", "src"), ("conf", "conf")):
        shutil.copytree(ROOT / part, folder / "locked" / place, ignore=shutil.ignore_patterns("*.nb?"))
    (temporary := folder / ("t" * 100)).mkdir()
    locked = [folder / "locked", *(folder / "locked").rglob("*")]
    environment = {"HOME": str(locked[0]), "PYTHONPATH": str(locked[0] / "src"), "TMPDIR": str(temporary)}
    unprivileged = ["--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def run(*words, **options):
        words = (*unprivileged, sys.executable, "-m", "kernelgap", *words)
        return shell(*words, program=shutil.which("setpriv"), env=environment, **options)

    try:
        for each in locked:
            each.chmod(0o555)
        run("-m", *QUICK, "model.solver=toeplitz", "dataset=nile", "dataset.holdout=end")
        result = run("report", cwd=locked[0])
    finally:
        for each in locked:
            each.chmod(0o755)
    assert "diag_nlml_ood" in result.out
    assert "no figures were saved" in result.err


@pytest.mark.slow
def test_a_server_that_stops_is_announced(folder, capsys):
    with serving(Store.open(), free_port()) as (address, server), watching([address]):
        errors = []
        wait_for(lambda: errors.append(capsys.readouterr().err) or len(errors) > 3)
        assert not any(errors)
        server.terminate()
        wait_for(lambda: "does not answer" in capsys.readouterr().err)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/cpu.max": "100000 100000",
                "job/step/cpu.max": "max 100000",
                "job/step/memory.max": "max",
                "job/memory.max": "5000",
                "job/memory.current": "3000",
                "job/memory.stat": "anon 2500\ninactive_file 500",
            },
        ),
        (
            "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "50000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "5000",
                "memory/memory.usage_in_bytes": "3000",
                "memory/memory.stat": "inactive_file 0\ntotal_inactive_file 500",
            },
        ),
    ],
)
def test_a_containers_limits_are_respected(tmp_path, monkeypatch, membership, files):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "MEMBERSHIP", tmp_path / "membership")
    assert (resources.cores.__wrapped__(), resources.free_memory(torch.device("cpu"))) == (1, 2500)


@pytest.mark.skipif(torch.cuda.is_available(), reason="stands for a login node without a GPU")
def test_a_gpu_is_looked_for_where_the_job_runs():
    jobs = [Composer(config_loader(None)).job(["device=cuda"])]
    assert preflight.check(jobs, here=False) == 1
    with pytest.raises(KernelgapError, match="needs a GPU"):
        preflight.check(jobs)
