"""Plain configuration into kernels, models, inference methods and datasets."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gpytorch

from kernelgap.data import Dataset
from kernelgap.errors import KernelgapError, choices
from kernelgap.hyperparameters import Setting
from kernelgap.inference import Inference
from kernelgap.kernels import Foreign, Kernel
from kernelgap.kernels.foreign import repeatable
from kernelgap.methods.auto import Auto
from kernelgap.methods.base import Method
from kernelgap.methods.building.signatures import (
    POSITIONAL,
    TARGET,
    Config,
    call,
    checked,
    checked_arguments,
    keywords_of,
    resolve,
)
from kernelgap.methods.gaussian_process import GaussianProcess
from kernelgap.methods.networks.base import Network
from kernelgap.methods.rivals.regressors import Estimator
from kernelgap.models import GP
from kernelgap.runtime.parameters import parameters_of

METHOD_KEYS = ("method", "kernel", "model")
"""The parts of a configuration that say what a fitted model is."""


def _is_foreign(target: Any) -> bool:
    return inspect.isclass(target) and issubclass(target, gpytorch.kernels.Kernel)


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
        _plain_gpytorch(term, f"{key}.{POSITIONAL}.{n}", settings, f"{prefix}kernels.{n}.")
        for n, term in enumerate(node.get(POSITIONAL, ()))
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


def _is_estimator(target: Any) -> bool:
    return inspect.isclass(target) and hasattr(target, "get_params")


def _estimator(node: Any, key: str) -> Any:
    """A scikit-learn estimator and those inside it, which check their own arguments when they are fitted."""
    if isinstance(node, list):
        return [_estimator(item, f"{key}.{number}") for number, item in enumerate(node)]
    if not isinstance(node, dict) or TARGET not in node:
        return node
    target = resolve(node, key)
    known = parameters_of(target)
    for name in node.keys() - {TARGET, *known}:
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
            raise KernelgapError(f"{key}.{name} is not a known key. {choices(name, known)}")
    arguments = {name: _estimator(value, f"{key}.{name}") for name, value in node.items() if name != TARGET}
    # YAML has no tuples, which some arguments must be.
    tuples = {name for name, parameter in known.items() if isinstance(parameter.default, tuple)} & arguments.keys()
    return target(**arguments | {name: tuple(arguments[name]) for name in tuples if isinstance(arguments[name], list)})


def instantiate(node: Config, key: str, expected: type = object) -> Any:
    target = resolve(node, key)
    if _is_foreign(target):
        settings: dict[str, Setting] = {}
        with repeatable():
            built = call(Foreign, key, _plain_gpytorch(node, key, settings), **settings)
    elif _is_estimator(target):
        built = _estimator(node, key)
    else:
        terms = [instantiate(term, f"{key}.{POSITIONAL}.{n}") for n, term in enumerate(node.get(POSITIONAL, ()))]
        built = call(target, key, *terms, **checked_arguments(target, node, key, instantiate))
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


def method_of(config: Config) -> Method:
    """What `method` names, if it is a class, and otherwise the GP of `kernel`, `model` and `inference`."""
    if "method" not in config:
        kernel, model = instantiate(config["kernel"], "kernel", Kernel), instantiate(config["model"], "model", GP)
        inference = instantiate(config["inference"], "inference", Inference) if "inference" in config else None
        return GaussianProcess(kernel, model, inference, config.get("device", "cpu"))
    node = config["method"]
    if config.get("device", "cpu") != "cpu":
        raise KernelgapError(f"device={config['device']} has no effect on this method, which runs on the CPU")
    if resolve(node, "method") is Auto:  # the keys of the model that it keeps constrain it
        constraints = {key: value for key, value in config.get("model", {}).items() if value is not None}
        instantiate({TARGET: "kernelgap.models.GP", **constraints}, "model")
        return instantiate(node | constraints, "method", Method)
    if not _is_estimator(resolve(node, "method")):
        return instantiate(node, "method", Method)
    regressor = _estimator({name: value for name, value in node.items() if name != "period"}, "method")
    period = checked(float | list[float] | None, node.get("period"), "method.period")
    return call(Estimator, "method", regressor, period)


@dataclass(frozen=True)
class Experiment:
    """One run's parts, checked."""

    load: Callable[[int], Dataset]
    method: Method
    seed: int
    decay_rate: bool

    @staticmethod
    def of(config: Config) -> Experiment:
        known = ("dataset", *METHOD_KEYS, "inference", "seed", "device", "decay_rate", "tracking")
        for name in config.keys() - set(known):
            raise KernelgapError(f"{name} is not a known key. {choices(name, known)}")
        if type(seed := config["seed"]) is not int or seed < 0:
            raise KernelgapError(f"seed must be a whole number from 0 up, not {seed}")
        load, method = loader(config["dataset"]), method_of(config)
        decay_rate = checked(bool, config["decay_rate"], "decay_rate")
        if decay_rate and not isinstance(method, GaussianProcess | Auto | Network):
            raise KernelgapError("decay_rate=true has no effect on a method without a kernel")
        return Experiment(load, method, seed, decay_rate)
