"""From objects back to plain configuration, so that a model made in the library is stored as a run's is."""

import dataclasses
from itertools import takewhile
from typing import Any, cast

import gpytorch
import numpy as np
import torch

from kernelgap.errors import KernelgapError
from kernelgap.hyperparameters import Inferred
from kernelgap.kernels import Foreign, Kernel
from kernelgap.methods.base import Method
from kernelgap.methods.building.signatures import POSITIONAL, TARGET, Config, keywords_of
from kernelgap.methods.gaussian_process import GaussianProcess


def _target(value: Any) -> Config:
    """By the shortest public path that leads to its class."""
    kind = type(value)
    steps = kind.__module__.split(".")
    if steps[0] in ("kernelgap", "gpytorch"):
        steps = steps[:2]
    elif steps[0] == "sklearn":
        steps = list(takewhile(lambda step: not step.startswith("_"), steps))
    return {TARGET: f"{'.'.join(steps)}.{kind.__qualname__}"}


def _gpytorch(kernel: gpytorch.kernels.Kernel) -> Config:
    """GPyTorch keeps most arguments as attributes of the same name."""
    if isinstance(kernel, gpytorch.kernels.AdditiveKernel | gpytorch.kernels.ProductKernel):
        return _target(kernel) | {POSITIONAL: list(map(_gpytorch, kernel.kernels))}
    node, kind = _target(kernel), cast(Any, type(kernel))
    for name in keywords_of(kind)[0]:
        value = getattr(kernel, name, None)
        if isinstance(value, gpytorch.kernels.Kernel):
            node[name] = _gpytorch(value)
        elif isinstance(value, bool | int | float | str) or (name == "active_dims" and value is not None):
            node[name] = describe(value)
    # A parameter that does not train is no hyperparameter, and is held at its value.
    frozen = [
        name.removeprefix("raw_")
        for name, parameter in kernel.named_parameters(recurse=False)
        if not parameter.requires_grad
    ]
    return node | {name: getattr(kernel, name).flatten().tolist() for name in frozen}


def describe(value: Any) -> Any:
    if isinstance(value, Foreign):
        return _gpytorch(value.arguments["kernel"]) | describe(value.settings)
    if isinstance(value, gpytorch.kernels.Kernel):
        return _gpytorch(value)
    if isinstance(value, Kernel):
        return _target(value) | describe(value.arguments | ({POSITIONAL: value.terms} if value.terms else {}))
    if isinstance(value, Inferred):
        return vars(value)
    if dataclasses.is_dataclass(value):
        return _target(value) | {
            field.name: describe(getattr(value, field.name)) for field in dataclasses.fields(value)
        }
    if hasattr(value, "get_params"):
        return _target(value) | describe(value.get_params(deep=False))
    if isinstance(value, Method):
        return _target(value) | {
            name: describe(getattr(value, name)) for name in keywords_of(type(value))[0] if hasattr(value, name)
        }
    if isinstance(value, dict):
        return {key: describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(describe, value))
    if isinstance(value, np.ndarray | np.generic | torch.Tensor):
        return value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise KernelgapError(f"This model cannot be saved without pickle: one of its arguments is a {type(value).__name__}")


def describe_method(method: Method) -> Config:
    if isinstance(method, GaussianProcess):
        return {"kernel": describe(method.kernel), "model": describe(method.model)}
    return {"method": describe(method)}
