"""Plain configuration into kernels, models, inference methods and datasets."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gpytorch

from kernelgap.build.signatures import TARGET, Config, call, checked, checked_arguments, keywords_of, resolve
from kernelgap.data import Dataset
from kernelgap.errors import KernelgapError, choices
from kernelgap.fitting import prepare
from kernelgap.hyperparameters import Setting
from kernelgap.inference import Inference
from kernelgap.kernels import Foreign, Kernel
from kernelgap.kernels.foreign import repeatable
from kernelgap.models import GP, Process

POSITIONAL = "_args_"


def _is_foreign(target: Any) -> bool:
    return inspect.isclass(target) and issubclass(target, gpytorch.kernels.Kernel) and not issubclass(target, Kernel)


def _plain_gpytorch(node: Config, key: str, settings: dict[str, Setting], prefix: str = "") -> Any:
    """A GPyTorch kernel and those inside it. A key that its constructor does not take sets a parameter."""
    target = resolve(node, key)
    if inspect.isclass(target) and issubclass(target, Kernel):
        raise KernelgapError(
            f"{key} is a kernelgap kernel inside a GPyTorch one. Combine them with kernelgap.kernels.Sum or Product"
        )
    if not _is_foreign(target):
        return instantiate(node, key)
    given = {name: value for name, value in node.items() if name in keywords_of(target)[0]}
    for name in node.keys() - given.keys() - {TARGET, POSITIONAL}:
        settings[prefix + name] = checked(Setting, node[name], f"{key}.{name}")
    terms = [
        _plain_gpytorch(each, f"{key}.{POSITIONAL}.{n}", settings, f"{prefix}kernels.{n}.")
        for n, each in enumerate(node.get(POSITIONAL, ()))
    ]
    arguments = checked_arguments(
        target,
        given,
        key,
        lambda inner, path: _plain_gpytorch(inner, path, settings, f"{prefix}{path.rpartition('.')[2]}."),
    )
    try:
        return target(*terms, **arguments)
    except RuntimeError as error:  # GPyTorch's way of refusing an argument
        raise KernelgapError(f"{key}: {error}") from None


def instantiate(node: Config, key: str, expected: type = object) -> Any:
    target = resolve(node, key)
    if _is_foreign(target):
        settings: dict[str, Setting] = {}
        with repeatable():
            built = call(Foreign, key, _plain_gpytorch(node, key, settings), **settings)
    else:
        built = call(target, key, **checked_arguments(target, node, key, instantiate))
    if not isinstance(built, expected):
        raise KernelgapError(f"{key}.{TARGET} must give a {expected.__name__}, not a {type(built).__name__}")
    return built


def loader(node: Config) -> Callable[[int], Dataset]:
    """Check a dataset's keys now, and return the function of the seed that loads it."""
    target = resolve(node, "dataset")
    arguments = checked_arguments(target, node, "dataset", instantiate, ("seed",))

    def load(seed: int) -> Dataset:
        data = call(target, "dataset", **arguments | ({"seed": seed} if "seed" in keywords_of(target)[0] else {}))
        if not isinstance(data, Dataset):
            raise KernelgapError(
                f"dataset.{TARGET} must give a Dataset, as kernelgap.from_frame does, not a {type(data).__name__}"
            )
        return data

    return load


@dataclass(frozen=True)
class Experiment:
    """One run's parts, checked."""

    load: Callable[[int], Dataset]
    kernel: Kernel
    model: GP
    inference: Inference
    seed: int
    device: str
    decay_rate: bool

    @staticmethod
    def of(config: Config) -> "Experiment":
        known = ("dataset", "kernel", "model", "inference", "seed", "device", "decay_rate", "tracking")
        for name in config.keys() - set(known):
            raise KernelgapError(f"{name} is not a known key. {choices(name, known)}")
        if type(seed := config["seed"]) is not int or seed < 0:
            raise KernelgapError(f"seed must be a whole number from 0 up, not {seed}")
        return Experiment(
            loader(config["dataset"]),
            instantiate(config["kernel"], "kernel", Kernel),
            instantiate(config["model"], "model", GP),
            instantiate(config["inference"], "inference", Inference),
            seed,
            config["device"],
            checked(bool, config["decay_rate"], "decay_rate"),
        )

    def prepare(self, data: Dataset) -> Process:
        return prepare(data, self.kernel, self.model, self.inference, self.seed, self.device)[0]
