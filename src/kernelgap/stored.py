"""A fitted model as one file of arrays and JSON, with no pickle."""

import io
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from pydantic import TypeAdapter

from kernelgap.build import Config, check_trusted, instantiate
from kernelgap.data import Columns, Dataset
from kernelgap.errors import KernelgapError
from kernelgap.kernels import Kernel
from kernelgap.models import GP, Process
from kernelgap.observations import Observations
from kernelgap.posterior import Posterior

FORMAT = 1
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


def load(path: str | Path, trust: bool = False) -> StoredModel:
    """`trust` allows a kernel or model class from outside kernelgap and GPyTorch."""
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    description = json.loads(arrays["description"].tobytes())
    if description["format"] > FORMAT:
        raise KernelgapError(
            f"This model has format {description['format']}, and this release reads up to {FORMAT}. Upgrade kernelgap"
        )
    config = description["config"]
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
