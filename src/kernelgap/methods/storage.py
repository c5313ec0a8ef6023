"""A fitted model as one file of arrays and JSON, with no pickle."""

import io
import json
import re
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from kernelgap.data import Columns, Training
from kernelgap.data.dates import has_day_first
from kernelgap.data.table import listed
from kernelgap.data.training import extremes
from kernelgap.data.writing import replacing
from kernelgap.errors import KernelgapError
from kernelgap.methods.base import Fitted, section
from kernelgap.methods.building import METHOD_KEYS, Config, check_trusted, describe_method, method_of
from kernelgap.observations import Array, Observations

FORMAT = 3
FILE = "model.npz"


def dump(fitted: Fitted, config: Config | None = None) -> bytes:
    """`config` is the run's, of which its method, its dataset and its seed are kept."""
    config = config or fitted.config or describe_method(fitted.method)
    description = {
        "format": FORMAT,
        "columns": asdict(fitted.columns),
        "config": {key: config[key] for key in ("dataset", *METHOD_KEYS) if key in config} | {"seed": fitted.seed},
        "notes": fitted.notes,
        "findings": fitted.findings,
    }
    arrays = {
        "description": np.frombuffer(json.dumps(description).encode(), np.uint8),
        **{f"train/{name}": array for name, array in vars(fitted.training.rows).items()},
        **{f"reach/{name}": array for name, array in vars(fitted.training.reach).items()},
        **{f"state/{name}": array for name, array in fitted.state().items()},
    }
    np.savez(stream := io.BytesIO(), allow_pickle=False, **arrays)
    return stream.getvalue()


def save(fitted: Fitted, path: Path) -> None:
    """A model that would not predict the same when it is loaded is refused."""
    if not path.parent.is_dir():
        raise KernelgapError(f"There is no folder {path.parent}")
    content, rows = dump(fitted), fitted.training.rows[:: 1 + len(fitted.training.rows) // 5]
    expected, found = (model.results(rows) for model in (fitted, _read(io.BytesIO(content), path.name, trust=True)))
    if not np.allclose(found, expected, rtol=1e-6, atol=1e-4 * expected["std"].max(), equal_nan=True):
        raise KernelgapError("This model cannot be saved: built again from its arguments, it predicts something else")
    with replacing(path) as draft:
        draft.write_bytes(content)


def load(path: str | Path, trust: bool = False) -> Fitted:
    """A model that `Fitted.save` wrote, or a run's `model.npz`.

    Args:
        path: The file.
        trust: Whether it may run classes from outside kernelgap, GPyTorch and scikit-learn.

    >>> kg.fit(data, Matern(nu=1.5)).save("model.npz")
    >>> kg.load("model.npz").hyperparameters["nu"]
    1.5
    """
    if not (path := Path(path).expanduser()).is_file():
        raise KernelgapError(f"There is no file {path}")
    with path.open("rb") as file:
        return _read(file, path.name, trust)


def _read(source: IO[bytes], name: str, trust: bool) -> Fitted:
    try:
        with np.load(source, allow_pickle=False) as file:
            arrays = dict(file)
        description = json.loads(arrays["description"].tobytes())
        version = description["format"]
    except EOFError, KeyError, NotImplementedError, TypeError, ValueError, zipfile.BadZipFile, zlib.error:
        raise KernelgapError(f"{name} is damaged, or is no kernelgap model") from None
    if version > FORMAT:
        raise KernelgapError(
            f"This model has format {version}, and this release reads up to {FORMAT}. Upgrade kernelgap"
        )
    if version == 1:
        description, arrays = _from_format_1(description, arrays)
    if version <= 2:
        description["config"], arrays = from_format_2(description["config"]), _arrays_from_format_2(arrays)
    config = description["config"]
    if not trust:
        check_trusted({key: config[key] for key in METHOD_KEYS if key in config})

    columns = TypeAdapter(Columns).validate_python(description["columns"])
    training = Training(Observations(**section(arrays, "train/")), columns, Observations(**section(arrays, "reach/")))
    fitted = method_of(config).restore(training, config["seed"], section(arrays, "state/"))
    fitted.config, fitted.notes = config, tuple(description["notes"])
    fitted.findings = tuple(description.get("findings", ()))
    return fitted


def _from_format_1(description: Config, arrays: dict[str, Array]) -> tuple[Config, dict[str, Array]]:
    """It held one GP, with no covariates and one reach for all tasks, and left its spelling in the configuration."""
    dataset = description["config"]["dataset"]
    date_format = None if dataset.get("date_format") == "none" else dataset.get("date_format")
    day_first = has_day_first(pd.Series(dtype="str"), date_format)
    spelling = {"date_format": date_format, "day_first": day_first, "missing": listed(dataset.get("missing"))}
    train = Observations.of(*(arrays[f"train/{name}"] for name in ("x", "y", "y_err", "task")))
    reach = extremes(train + Observations.of(arrays["reach"]))
    moved = {
        **{f"train/{name}": array for name, array in vars(train).items()},
        **{f"reach/{name}": array for name, array in vars(reach).items()},
        **{f"state/{name}": array for name, array in arrays.items() if name.startswith(("value/", "buffer/"))},
        "state/level": arrays["level"],
        "state/unit": arrays["scale"],
    }
    return description | {"columns": description["columns"] | spelling, "notes": []}, moved


def from_format_2(node: Any) -> Any:
    """A configuration of format 1 or 2, in which `seasonal` was today's `smooth_seasonal`."""
    if isinstance(node, list):
        return list(map(from_format_2, node))
    if not isinstance(node, dict):
        return node
    node = {key: from_format_2(value) for key, value in node.items()}
    if node.get("_target_") in ("kernelgap.kernels.Seasonal", "kernelgap.kernels.seasonal.Seasonal"):
        node["_target_"] = "kernelgap.kernels.SmoothSeasonal"
    if node.get("_target_") == "kernelgap.kernels.from_formula":
        node["formula"] = re.sub(r"(?i)\bseasonal\b", "smooth_seasonal", node["formula"])
    return node


def _arrays_from_format_2(arrays: dict[str, Array]) -> dict[str, Array]:
    """Every solver was exact, a missing covariate counted as its mean, and FKL's latent GP lived on every node."""
    places = {name.removesuffix("kept") + "places": kept for name, kept in arrays.items() if name.endswith("kept")}
    flags = {"exact": True, "jointly": False, "integrated": False, "usable": True}
    return arrays | places | {f"state/{name}": np.array(flag) for name, flag in flags.items()}
