"""A fitted model as one file of arrays and JSON, with no pickle."""

import io
import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import TypeAdapter

from kernelgap.build import Config, check_trusted, instantiate
from kernelgap.data import Columns, Dataset
from kernelgap.data.dates import has_day_first
from kernelgap.data.table import listed
from kernelgap.errors import KernelgapError
from kernelgap.kernels import Kernel
from kernelgap.models import GP, Process
from kernelgap.observations import Observations
from kernelgap.posterior import Posterior

FORMAT = 2
FILE = "model.npz"


@dataclass(frozen=True)
class StoredModel:
    posterior: Posterior
    columns: Columns
    config: Config  # the run's dataset, kernel, model and seed


def dump(posterior: Posterior, data: Dataset, config: Config) -> bytes:
    """What a kernel took from the data is stored too, so that a later release's own rules cannot change the model."""
    process = posterior.process
    description = {
        "format": FORMAT,
        "columns": asdict(data.columns),
        "config": {key: config[key] for key in ("dataset", "kernel", "model", "seed")},
    }
    arrays = {
        "description": np.frombuffer(json.dumps(description).encode(), np.uint8),
        "reach": np.stack([process.scales.lower, process.scales.upper]),
        "level": process.level,
        "scale": process.scale,
        **{f"train/{name}": each for name, each in vars(process.rows).items()},
        **{f"value/{name}": each.cpu().numpy() for name, each in posterior.values.items()},
        **{f"buffer/{name}": each.cpu().numpy() for name, each in process.kernel.named_buffers()},
    }
    np.savez(stream := io.BytesIO(), allow_pickle=False, **arrays)
    return stream.getvalue()


def _spelling_of_format_1(dataset: Config) -> Config:
    """Format 2 keeps with the columns what format 1 left in the configuration."""
    date_format = None if dataset.get("date_format") == "none" else dataset.get("date_format")
    day_first = has_day_first(pd.Series(dtype="str"), date_format)
    return {"date_format": date_format, "day_first": day_first, "missing": listed(dataset.get("missing"))}


def load(path: str | Path, trust: bool = False) -> StoredModel:
    """`trust` allows a kernel or model class from outside kernelgap and GPyTorch."""
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        description = json.loads(arrays["description"].tobytes())
    except (EOFError, KeyError, NotImplementedError, TypeError, ValueError, zipfile.BadZipFile, zlib.error):
        raise KernelgapError(f"{Path(path).name} is damaged, or is no kernelgap model") from None
    if description["format"] > FORMAT:
        raise KernelgapError(
            f"This model has format {description['format']}, and this release reads up to {FORMAT}. Upgrade kernelgap"
        )
    config = description["config"]
    if description["format"] == 1:
        description["columns"] |= _spelling_of_format_1(config["dataset"])
    if not trust:
        check_trusted({key: config[key] for key in ("kernel", "model")})

    def section(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): each for name, each in arrays.items() if name.startswith(prefix)}

    kernel, model = instantiate(config["kernel"], "kernel", Kernel), instantiate(config["model"], "model", GP)
    process = Process.of(kernel, model, Observations(**section("train/")), arrays["reach"], config["seed"])
    process = replace(process, level=arrays["level"], scale=arrays["scale"])
    for name, buffer in section("buffer/").items():
        owner, _, leaf = name.rpartition(".")
        process.kernel.get_submodule(owner).register_buffer(leaf, torch.tensor(buffer))
    columns = TypeAdapter(Columns).validate_python(description["columns"])
    return StoredModel(
        Posterior(process, {name: torch.tensor(each) for name, each in section("value/").items()}), columns, config
    )
