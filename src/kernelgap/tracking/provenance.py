"""What a run depended on: code, libraries and data."""

import hashlib
import inspect
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

from kernelgap.build import Config, targets
from kernelgap.data import Dataset

LIBRARIES = ("kernelgap", "torch", "gpytorch", "numpy", "scipy", "pandas", "numba", "hydra-core", "mlflow")
PACKAGE = Path(__file__).parents[1]


def _hash(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


@cache
def versions() -> dict[str, str]:
    return {"version.python": platform.python_version()} | {f"version.{name}": version(name) for name in LIBRARIES}


def _is_installed(file: Path) -> bool:
    return (
        any(file.is_relative_to(each) for each in (PACKAGE, Path(inspect.getfile(inspect)).parent))
        or "site-packages" in file.parts
    )


@cache
def user_files(target: str) -> tuple[Path, ...]:
    """The module of a user's `_target_`, and the user's own modules that it imports from, directly or not."""
    found: set[Path] = set()
    waiting = [inspect.getmodule(resolve_name(target))]
    while waiting:
        module = waiting.pop()
        file = Path(getattr(module, "__file__", None) or PACKAGE).resolve()
        own = not found and not target.startswith(("kernelgap.", "gpytorch."))
        if file not in found and file.is_file() and (own or not _is_installed(file)):
            found.add(file)
            waiting += map(inspect.getmodule, vars(module).values())
    return tuple(sorted(found))


@cache
def _code(names: tuple[str, ...]) -> str:
    files = [*sorted(PACKAGE.rglob("*.py")), *(file for name in names for file in user_files(name))]
    return _hash(*(file.read_bytes() for file in files))


def tags(config: Config, data: Dataset) -> dict[str, str]:
    """Two runs with one fingerprint have the same configuration, data, code and libraries."""
    code = _code(tuple(sorted(set(targets(config)))))
    settings = json.dumps(
        [{key: value for key, value in config.items() if key != "tracking"}, versions(), repr(data.columns)],
        sort_keys=True,
        default=str,
    )
    return {
        "kernelgap.code": code,
        "kernelgap.data": data.hash,
        "kernelgap.source": data.source,
        "kernelgap.test_rows": data.test_hash,
        "kernelgap.fingerprint": _hash(settings.encode(), code.encode(), data.hash.encode()),
    }
