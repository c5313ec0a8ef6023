"""Where the runs are kept. This module is light: it does not import MLflow."""

import os
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from kernelgap.errors import KernelgapError
from kernelgap.tracking.secrets import HIDDEN, redact_text

VARIABLE = "MLFLOW_TRACKING_URI"
DEFAULT_FOLDER = Path("mlruns")
SQLITE = "sqlite:///"


def sqlite_uri(file: Path) -> str:
    """Quoted, or a ? or % in the path would open another file."""
    return SQLITE + quote(file.resolve().as_posix(), safe="/:")


def sqlite_file(uri: str) -> Path | None:
    return (
        Path(unquote(uri.removeprefix(SQLITE).partition("?")[0])).expanduser().resolve()
        if uri.startswith(SQLITE)
        else None
    )


def resolve(uri: str | None) -> str:
    """The URI given, else the environment's, else SQLite in mlruns/. A hidden password comes from the environment."""
    inherited = os.environ.get(VARIABLE)
    if inherited and uri in (None, redact_text(inherited)):
        uri = inherited
    if uri is None:
        return sqlite_uri(DEFAULT_FOLDER / "mlflow.db")
    if HIDDEN in uri:
        raise KernelgapError(f"tracking.uri has its password hidden. Put the whole URI in {VARIABLE}")
    if urlsplit(uri).scheme in ("", "file") and uri != "databricks":
        raise KernelgapError(
            f"tracking.uri={uri} is a folder, and MLflow has retired its file store. "
            "Give sqlite:///FILE or a server's address"
        )
    return sqlite_uri(file) if (file := sqlite_file(uri)) else uri


def is_database(uri: str) -> bool:
    return urlsplit(uri).scheme.partition("+")[0] in ("sqlite", "postgresql", "mysql", "mssql")
