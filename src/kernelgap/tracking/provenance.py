"""What a run depended on: code, libraries and data."""

import ast
import hashlib
import inspect
import json
import platform
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import util
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

from kernelgap.build import Config, targets
from kernelgap.data import Dataset

LIBRARIES = ("kernelgap", "torch", "gpytorch", "numpy", "scipy", "pandas", "numba", "hydra-core", "mlflow")
PACKAGE = Path(__file__).parents[1]
STANDARD_LIBRARY = Path(inspect.__file__).resolve().parent


def _hash(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


@cache
def versions() -> dict[str, str]:
    return {"version.python": platform.python_version()} | {f"version.{name}": version(name) for name in LIBRARIES}


def _imported(file: Path, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield (base := util.resolve_name("." * node.level + (node.module or ""), package))
            yield from (f"{base}.{each.name}" for each in node.names)


@cache
def user_files(target: str) -> tuple[Path, ...]:
    """The module of a user's `_target_`, and the user's own modules that it imports, directly or not."""
    first = getattr(resolve_name(target), "__module__", "")
    found: set[Path] = set()
    waiting = [] if first.startswith(("kernelgap.", "gpytorch.")) else [first]
    while waiting:
        with suppress(ImportError, ValueError, AttributeError):  # a name inside a module is no module
            spec = util.find_spec(name := waiting.pop())
            if spec and (file := Path(spec.origin or "").resolve()).suffix == ".py" and file not in found:
                installed = "site-packages" in file.parts or any(map(file.is_relative_to, (PACKAGE, STANDARD_LIBRARY)))
                if not installed or name.partition(".")[0] == first.partition(".")[0]:
                    found.add(file)
                    waiting += _imported(file, spec.parent or "")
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
        "kernelgap.seeded": str(
            "seed" in inspect.signature(resolve_name(config["dataset"]["_target_"])).parameters
        ).lower(),
        "kernelgap.test_rows": data.test_hash,
        "kernelgap.fingerprint": _hash(settings.encode(), code.encode(), data.hash.encode()),
    }
