"""A database's MLflow schema. MLflow would upgrade an old one on sight, after which its owner's MLflow refuses it."""

import shlex
import shutil
import sys
import time
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import mlflow.db
import sqlalchemy
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from kernelgap.errors import KernelgapError
from kernelgap.tracking import local, location
from kernelgap.tracking.secrets import redact_text


@cache
def revisions() -> list[str]:
    """Those that the installed MLflow knows, the latest first."""
    scripts = ScriptDirectory(str(Path(mlflow.__file__).parent / "store" / "db_migrations"))
    return [script.revision for script in scripts.walk_revisions()]


def _is_behind(uri: str) -> bool:
    engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        tables = sqlalchemy.inspect(connection).get_table_names()
        revision = MigrationContext.configure(connection).get_current_revision()
    if not {"experiments", "runs", "params"} <= set(tables):
        if tables and (location.sqlite_file(uri) or revision):
            raise KernelgapError(f"{redact_text(uri)} is a database of something other than MLflow")
        return False  # MLflow adds its tables to a server's empty database
    if revision and revision not in revisions():
        raise KernelgapError(f"{redact_text(uri)} was made by a later MLflow than {mlflow.__version__}. Upgrade mlflow")
    return revision != revisions()[0]


def migrate(uri: str) -> str:
    """Upgrade the database if it needs it, and say what was done. A SQLite file is locked and copied first."""
    file = location.sqlite_file(uri)
    with local.lock(file) if file else nullcontext():
        if not _is_behind(uri):
            return f"{redact_text(uri)} is up to date."
        done = f"Upgraded {redact_text(uri)} for MLflow {mlflow.__version__}."
        if not file:
            mlflow.db.upgrade.main([uri], standalone_mode=False)
            return done
        backup = file.with_name(f"{file.name}.{time.strftime('%Y%m%d-%H%M%S')}.backup")
        backup.touch(exist_ok=False)
        shutil.copymode(file, backup)
        local.copy(file, backup)
        try:
            mlflow.db.upgrade.main([uri], standalone_mode=False)
        except BaseException:
            local.copy(backup, file)
            raise
        return f"{done} It is kept as it was in {backup}"


def make_current(uri: str) -> None:
    """Our own store follows the installed MLflow. Any other is upgraded only by `kernelgap migrate`."""
    if not _is_behind(uri):
        return
    file = location.sqlite_file(uri)
    if not file or not local.is_ours(file):
        raise KernelgapError(
            f"{redact_text(uri)} was made by an older MLflow than {mlflow.__version__}, which could not open it after "
            f"an upgrade. To upgrade it all the same: kernelgap migrate --tracking-uri {shlex.quote(redact_text(uri))}"
        )
    print(migrate(uri), file=sys.stderr)
