"""An MLflow store: its experiments and runs."""

import re
import socket
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil
from mlflow import MlflowClient
from mlflow.entities import Run, RunInfo, RunTag, ViewType
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri
from sqlalchemy.exc import SQLAlchemyError

from kernelgap.errors import KernelgapError, choices
from kernelgap.tracking import local, location, schema, views
from kernelgap.tracking.job import DIED
from kernelgap.tracking.secrets import redact_text

type Row = dict[str, Any]
"""A run, flat: run_id, status, start_time, and every `params.`, `metrics.` and `tags.` entry."""

ERROR_TAG, HOST_TAG, PROCESS_TAG = "kernelgap.error", "kernelgap.host", "kernelgap.process"
STORE_ERRORS = (MlflowException, SQLAlchemyError, OSError, sqlite3.Error)
CLIENTS = {  # the module and the package
    "s3": ("boto3", "boto3"),
    "r2": ("boto3", "boto3"),
    "b2": ("boto3", "boto3"),
    "gs": ("google.cloud.storage", "google-cloud-storage"),
    "wasbs": ("azure.storage.blob", "azure-storage-blob"),
    "abfss": ("azure.storage.filedatalake", "azure-storage-file-datalake"),
    "sftp": ("pysftp", "pysftp"),
}


def row_of(run: Run) -> Row:
    entries = {
        f"{kind}.{key}": value
        for kind in ("params", "metrics", "tags")
        for key, value in getattr(run.data, kind).items()
    }
    return {"run_id": run.info.run_id, "status": run.info.status, "start_time": run.info.start_time} | entries


def process_tags() -> dict[str, str]:
    """The start time tells this process from a later one with its number."""
    process = psutil.Process()
    return {HOST_TAG: socket.gethostname(), PROCESS_TAG: f"{process.pid}@{process.create_time():.0f}"}


def _is_alive(tag: str) -> bool:
    pid, _, started = tag.partition("@")
    try:
        process = psutil.Process(int(pid))
        return abs(process.create_time() - float(started)) < 5 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def explained(uri: str) -> Iterator[None]:
    """A full disk or an unreachable server, as one line."""
    try:
        yield
    except STORE_ERRORS as error:
        root: BaseException = error  # MLflow and SQLAlchemy each wrap the cause in their own words
        while cause := root.__cause__ or root.__context__:
            root = cause
        said = str(root).strip().partition("\n")[0][:300]
        reason = "it does not answer" if "Max retries exceeded" in str(error) else said
        raise KernelgapError(redact_text(f"The tracking store {uri} failed: {reason}")) from None


@dataclass(frozen=True)
class Store:
    uri: str
    client: MlflowClient

    @staticmethod
    def open(uri: str | None = None, create: bool = False) -> Store:
        resolved = location.resolve(uri)
        if not create and (file := location.sqlite_file(resolved)) and not file.exists():
            raise KernelgapError(
                f"There are no runs at {file}. Run kernelgap in this folder first, or give --tracking-uri"
            )
        return _opened(resolved)

    @property
    def file(self) -> Path | None:
        return location.sqlite_file(self.uri)

    @property
    def own_files(self) -> dict[Path, str]:
        """What no output may overwrite."""
        return {self.file: "the store", local.artifact_root(self.file): "the store's artifacts"} if self.file else {}

    def prepare(self, experiment: str) -> str:
        """Before the first job; it gives the link to the runs.

        MLflow would miss a cloud's client library only when a file is saved.
        """
        with explained(self.uri):
            place = self.client.get_experiment(experiment_id := self.experiment(experiment)).artifact_location
        self.save_view(experiment_id)
        self.close_dead_runs()
        if needed := CLIENTS.get(urlsplit(place).scheme):
            try:
                import_module(needed[0])
            except ImportError:
                raise KernelgapError(
                    redact_text(f"The experiment's artifacts go to {place}, which needs: pip install {needed[1]}")
                ) from None
        return views.link(self.uri, views.runs_page(experiment_id))

    def save_view(self, experiment_id: str) -> None:
        """A store that is only readable still has MLflow's plain view."""
        with suppress(*STORE_ERRORS):
            tags = self.client.get_experiment(experiment_id).tags
            for key, value in views.EXPERIMENT_TAGS.items() - tags.items():
                self.client.set_experiment_tag(experiment_id, key, value)

    def experiment(self, name: str) -> str:
        """The ID of the experiment, which is made if need be."""
        found = self.client.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "active":
            return found.experiment_id
        try:
            if found:  # a deleted experiment keeps its name, and only an active one can be renamed
                self.client.restore_experiment(found.experiment_id)
                self.client.rename_experiment(found.experiment_id, f"{name} (deleted, {found.experiment_id})")
                self.client.delete_experiment(found.experiment_id)
            if self.file:
                return self.client.create_experiment(
                    name, local.artifact_root(self.file).as_uri(), {local.OWNED_TAG: "true"}
                )
            return self.client.create_experiment(name)
        except MlflowException:  # another process got there first
            if (found := self.client.get_experiment_by_name(name)) and found.lifecycle_stage == "active":
                return found.experiment_id
            raise

    def experiments(self) -> dict[str, str]:
        return {
            found.name: found.experiment_id for found in self.client.search_experiments(ViewType.ACTIVE_ONLY, 10_000)
        }

    def find_experiment(self, name: str | None, sweep: str | None = None) -> tuple[str, str]:
        """The name and ID of this experiment, or of the one that was last run, or last run by this sweep."""
        known = self.experiments()
        if name is None:
            plain = re.sub(r"[^-\w]", "", sweep or "")
            ours = f"tags.`{HOST_TAG}` != ''" if sweep is None else f"tags.`kernelgap.sweep` = '{plain}'"
            if not (latest := self.client.search_runs(list(known.values()), ours, max_results=1)):
                which = "kernelgap runs" if sweep is None else f"runs of sweep {sweep}"
                raise KernelgapError(f"There are no {which} in {redact_text(self.uri)}")
            name = next(known_name for known_name in known if known[known_name] == latest[0].info.experiment_id)
        if name not in known:
            raise KernelgapError(f"There is no experiment {name!r}. {choices(name, known)}")
        return name, known[name]

    def search(self, experiment_ids: list[str], condition: str = "") -> list[Row]:
        rows: list[Row] = []
        token = None
        while True:
            page = self.client.search_runs(experiment_ids, condition, max_results=1000, page_token=token)
            rows += map(row_of, page)
            if not (token := page.token):
                return rows

    def runs(self, experiment_id: str) -> list[Row]:
        return local.read_runs(self.file, experiment_id) if self.file else self.search([experiment_id])

    def run(self, run_id: str) -> Row:
        try:
            return row_of(self.client.get_run(run_id))
        except MlflowException as error:
            if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise KernelgapError(f"There is no run {run_id} in {redact_text(self.uri)}") from None
            raise

    @contextmanager
    def artifact(self, run_id: str, name: str) -> Iterator[Path]:
        if beside := self.local_artifact(run_id, name):
            yield beside
            return
        run = self.run(run_id)
        if not any(file.path == name for file in self.client.list_artifacts(run_id)):
            raise KernelgapError(f"Run {run_id} has no {name}; its status is {run['status']}")
        with tempfile.TemporaryDirectory() as folder:
            yield Path(self.client.download_artifacts(run_id, name, folder))

    def local_artifact(self, run_id: str, name: str) -> Path | None:
        """One that lies beside the store, and so needs no download."""
        file = self.file and local.artifact_root(self.file) / run_id / "artifacts" / name
        return file if file and file.is_file() else None

    def upload(self, run: RunInfo, files: dict[str, bytes]) -> None:
        def write(folder: str) -> None:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)

        if self.file and is_local_uri(run.artifact_uri, is_tracking_or_registry_uri=False):
            write(local_file_uri_to_path(run.artifact_uri))
        else:
            with tempfile.TemporaryDirectory() as folder:
                write(folder)
                self.client.log_artifacts(run.run_id, folder)

    def close_run(self, run_id: str, status: str, error: str) -> None:
        error, before = redact_text(error)[:5000], self.run(run_id).get(f"tags.{views.DESCRIPTION}", "")
        described = f"{views.description({'Error': error})}\n\n{before}"[: views.MAX_TAG_LENGTH]
        self.client.log_batch(run_id, tags=[RunTag(ERROR_TAG, error), RunTag(views.DESCRIPTION, described)])
        self.client.set_terminated(run_id, status)

    def close_dead_runs(self, status: str = "KILLED") -> None:
        """Runs whose process on this host is gone. It is housekeeping, so a store that refuses it is no error."""
        host = re.sub(r"['\\]", "", socket.gethostname())
        with suppress(*STORE_ERRORS):
            for run in self.search(
                list(self.experiments().values()), f"attributes.status = 'RUNNING' AND tags.`{HOST_TAG}` = '{host}'"
            ):
                # Its status is read again, because a process may finish its run and exit after the search.
                if not _is_alive(run[f"tags.{PROCESS_TAG}"]) and self.run(run["run_id"])["status"] == "RUNNING":
                    self.close_run(run["run_id"], status, DIED)

    def close_sweep(self, sweep: str, status: str) -> None:
        """The runs that an ended sweep has left open, on any host."""
        with suppress(*STORE_ERRORS):
            condition = f"attributes.status = 'RUNNING' AND tags.`kernelgap.sweep` = '{sweep}'"
            for run in self.search(list(self.experiments().values()), condition):
                self.close_run(run["run_id"], status, DIED if status == "FAILED" else "It was interrupted")


@cache
def _opened(uri: str) -> Store:
    with explained(uri):
        if file := location.sqlite_file(uri):
            local.create(file)
        if location.is_database(uri):
            schema.make_current(uri)
        if file:
            local.follow_move(file)
        return Store(uri, MlflowClient(uri, uri))
