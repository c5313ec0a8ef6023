"""What a run depended on: code, libraries and data."""

import ast
import hashlib
import inspect
import json
import platform
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib import util
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

from kernelgap.data import Dataset
from kernelgap.evaluation import identity
from kernelgap.evaluation.layout import LAYOUT
from kernelgap.evaluation.predictions import layout_of
from kernelgap.methods.building import Config, targets
from kernelgap.runtime.parameters import parameters_of
from kernelgap.tracking.runs import FILE_TAG
from kernelgap.tracking.secrets import redact_text

LIBRARIES = (
    "kernelgap",
    "torch",
    "gpytorch",
    "numpy",
    "scipy",
    "pandas",
    "numba",
    "scikit-learn",
    "statsmodels",
    "hydra-core",
    "mlflow",
)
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
            yield from (name.name for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield (base := util.resolve_name("." * node.level + (node.module or ""), package))
            yield from (f"{base}.{name.name}" for name in node.names)


@cache
def user_modules(target: str) -> dict[str, Path]:
    """The module of a user's `_target_`, its packages, and the user's own modules that they import, directly or not."""
    first = getattr(resolve_name(target), "__module__", "")
    found: dict[str, Path] = {}
    waiting = [] if first.startswith(("kernelgap.", "gpytorch.", "sklearn.")) else [first, target.replace(":", ".")]
    while waiting:
        if "." in (name := waiting.pop()):
            waiting.append(name.rpartition(".")[0])
        with suppress(ImportError, ValueError, AttributeError):  # a name inside a module is no module
            spec = None if name in found else util.find_spec(name)
            if spec and (file := Path(spec.origin or "").resolve()).suffix == ".py":
                installed = "site-packages" in file.parts or any(map(file.is_relative_to, (PACKAGE, STANDARD_LIBRARY)))
                if not installed or name.partition(".")[0] == first.partition(".")[0]:
                    found[name] = file
                    waiting += _imported(file, spec.parent or "")
    return dict(sorted(found.items()))


@cache
def _code(names: tuple[str, ...]) -> str:
    files = [*sorted(PACKAGE.rglob("*.py")), *(file for name in names for file in user_modules(name).values())]
    return _hash(*(file.read_bytes() for file in files))


def _source(config: Config, data: Dataset, load: Callable[[int], Dataset]) -> str:
    """Empty for data that the seed draws. Of a user's own dataset, only another seed can show that."""
    target = resolve_name(config["dataset"]["_target_"])
    if target.__module__.startswith("kernelgap.") or "seed" not in parameters_of(target):
        return data.source
    try:
        return data.source if load(abs(config["seed"] - 1)).source == data.source else ""
    except Exception:  # it depends on the seed, then
        return ""


def tags(config: Config, data: Dataset, load: Callable[[int], Dataset]) -> dict[str, str]:
    """Two runs with one fingerprint have the same configuration, data, code and libraries."""
    code = _code(tuple(sorted(set(targets(config)))))
    path = config["dataset"].get("path")
    settings = json.dumps(
        [{key: value for key, value in config.items() if key != "tracking"}, versions(), repr(data.columns)],
        sort_keys=True,
        default=str,
    )
    return {
        identity.CODE: code,
        "kernelgap.data": data.hash,
        LAYOUT: layout_of(data.columns).text(),
        **identity.of_data(_source(config, data, load), data.test_hash),
        **({FILE_TAG: redact_text(str(Path(path).expanduser().resolve()))} if isinstance(path, str) else {}),
        "kernelgap.fingerprint": _hash(settings.encode(), code.encode(), data.hash.encode()),
    }
