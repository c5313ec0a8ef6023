"""Care of a SQLite store: creating it, following it when it moves, and reading it fast."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from filelock import FileLock

from kernelgap.tracking.location import sqlite_uri

OWNED_TAG = "kernelgap.artifacts_beside_store"
BUSY_SECONDS = 60
LOCATIONS = {
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
    "experiments": "artifact_location",
}


def artifact_root(file: Path) -> Path:
    return file.parent / "artifacts"


def _connect(file: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(file, timeout=BUSY_SECONDS))


def lock(file: Path) -> FileLock:
    return FileLock(file.with_name(f".{file.name}.lock"))


def is_ours(file: Path) -> bool:
    """Whether kernelgap made the database, and not merely an experiment in it."""
    with _connect(file) as database:
        found = database.execute("SELECT 1 FROM experiment_tags WHERE key = ? AND experiment_id = 0", (OWNED_TAG,))
        return found.fetchone() is not None


def copy(source: Path, target: Path) -> None:
    """One consistent state, even while the source is being written."""
    with _connect(source) as original, _connect(target) as duplicate:
        original.backup(duplicate)


def create(file: Path) -> None:
    """Under a lock and a temporary name: two processes that create one store at once corrupt it."""
    if file.exists() and file.stat().st_size:
        return
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    file.parent.mkdir(parents=True, exist_ok=True)
    with lock(file):
        if not file.exists() or not file.stat().st_size:
            draft = file.with_name(f".{file.name}.new")
            for leftover in (draft, draft.with_name(f"{draft.name}-journal")):
                leftover.unlink(missing_ok=True)
            SqlAlchemyStore(sqlite_uri(draft), artifact_root(file).as_uri()).engine.dispose()
            with _connect(draft) as database, database:
                database.execute(
                    "INSERT INTO experiment_tags (key, value, experiment_id) VALUES (?, 'true', 0)", (OWNED_TAG,)
                )
            draft.replace(file)


def follow_move(file: Path) -> None:
    """Artifact locations are absolute. Point those of our experiments at the folder beside the store."""
    if not (os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)):
        return
    new = artifact_root(file).as_uri()
    with _connect(file) as database, database:
        owned = database.execute(
            "SELECT artifact_location FROM experiments JOIN experiment_tags USING (experiment_id) WHERE key = ?",
            (OWNED_TAG,),
        )
        roots = {location.rpartition("/artifacts")[0] + "/artifacts" for (location,) in owned.fetchall() if location}
        for old in roots - {new} if artifact_root(file).is_dir() else ():
            for table, column in LOCATIONS.items():
                update = f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                update += f" WHERE instr({column} || '/', :old || '/') = 1"
                database.execute(update, {"old": old, "new": new})


def read_runs(file: Path, experiment_id: str) -> list[dict[str, Any]]:
    """The rows that `Store.search` gives, ten times as fast."""
    tables = {"params": "params", "metrics": "latest_metrics", "tags": "tags"}
    with _connect(file) as database:
        database.execute("BEGIN")  # one snapshot, while a sweep may be writing
        active = "runs WHERE experiment_id = ? AND lifecycle_stage = 'active'"
        runs = {
            run: {"run_id": run, "status": status, "start_time": start}
            for run, status, start in database.execute(
                f"SELECT run_uuid, status, start_time FROM {active}", (experiment_id,)
            )
        }
        for kind, table in tables.items():
            for run, key, value in database.execute(
                f"SELECT run_uuid, '{kind}.' || key, value FROM {table} WHERE run_uuid IN (SELECT run_uuid "
                f"FROM {active})",
                (experiment_id,),
            ):
                runs[run][key] = value
    return list(runs.values())
