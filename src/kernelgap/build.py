"""Plain configuration into objects. Each value is checked against the signature of its `_target_`."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Any, TypeAlias, get_args, get_type_hints

import gpytorch
from pydantic import ConfigDict, TypeAdapter, ValidationError

from kernelgap.data import Dataset
from kernelgap.errors import KernelgapError, SettingError, choices
from kernelgap.hyperparameters import Inferred, Setting
from kernelgap.inference import Inference
from kernelgap.kernels import Foreign, Kernel
from kernelgap.kernels.foreign import repeatable
from kernelgap.models import GP

Config: TypeAlias = dict[str, Any]

TARGET, POSITIONAL = "_target_", "_args_"
TRUSTED_PACKAGES = (
    "kernelgap.kernels",
    "kernelgap.models",
    "kernelgap.inference",
    "kernelgap.data",
    "gpytorch.kernels",
    "gpytorch.constraints",
)


def _resolve(node: Any, key: str) -> Any:
    if not isinstance(node, Mapping) or not isinstance(node.get(TARGET), str):
        raise KernelgapError(f"{key} needs a {TARGET} that names its class")
    try:
        return resolve_name(node[TARGET])
    except (ImportError, AttributeError, ValueError) as error:
        raise KernelgapError(
            f"{key}.{TARGET}={node[TARGET]} cannot be imported: {error}. "
            "Its module belongs in the current folder or the --config-dir"
        ) from None


@cache
def _parameters(target: Callable[..., Any]) -> tuple[dict[str, tuple[Any, bool]], Any]:
    """Each keyword's type and whether it is required; then the type of further keywords, if the target uses them."""
    functions = (
        [vars(each)["__init__"] for each in target.__mro__ if "__init__" in vars(each)]
        if inspect.isclass(target)
        else [target]
    )
    found: dict[str, tuple[Any, bool]] = {}
    for function in functions:
        try:
            hints = get_type_hints(function)
        except NameError:  # a type that was imported only for checking
            hints = {}
        listed = [each for name, each in inspect.signature(function).parameters.items() if name != "self"]
        for each in listed:
            if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                found.setdefault(
                    each.name, (hints.get(each.name, Any), each.default is each.empty and function is functions[0])
                )
        rest = next((hints.get(each.name, Any) for each in listed if each.kind is each.VAR_KEYWORD), None)
        # Other **kwargs go up to a base class, where GPyTorch would swallow a misspelt one.
        if (
            rest is None
            or rest is gpytorch.kernels.Kernel
            or function in (gpytorch.kernels.Kernel.__init__, Kernel.__init__)
        ):
            return found, rest if rest is gpytorch.kernels.Kernel else None
    return found, None


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(tuple[kind], config=ConfigDict(arbitrary_types_allowed=True, extra="forbid"))


def _checked(kind: Any, value: Any, key: str) -> Any:
    try:
        return _adapter(kind).validate_python((value,))[0]
    except ValidationError as error:
        problems = error.errors()
        if Inferred in get_args(kind):
            expected = "a number, a list, null, or {low, high, median, spread}" + (
                ", or linear" if "linear" in str(kind) else ""
            )
        else:
            expected = " or ".join(
                dict.fromkeys(each["msg"].removeprefix("Input should be ").split(", unable")[0] for each in problems)
            )
        raise KernelgapError(f"{key}={value} is not valid: expected {expected}") from None


def _is_options(kind: Any) -> bool:
    """A dataclass argument, such as `Holdout`, takes its fields from the keys beside the others."""
    return inspect.isclass(kind) and dataclasses.is_dataclass(kind)


def _call(target: Callable[..., Any], key: str, *args: Any, **kwargs: Any) -> Any:
    try:
        return target(*args, **kwargs)
    except SettingError as error:
        raise KernelgapError(f"{key}.{error}") from None


def _arguments(
    target: Callable[..., Any],
    given: Config,
    key: str,
    nested: Callable[[Any, str], Any],
    supplied: tuple[str, ...] = (),
) -> Config:
    parameters, rest = _parameters(target)
    options = {name: kind for name, (kind, _) in parameters.items() if _is_options(kind)}
    fields = {
        name: {each: given[each] for each in _parameters(kind)[0] if each in given} for name, kind in options.items()
    }
    arguments = {
        name: _call(options[name], key, **_arguments(options[name], own, key, nested))
        for name, own in fields.items()
        if own
    }
    for name in given.keys() - {each for own in fields.values() for each in own}:
        if name not in parameters and rest is None:
            valid = [
                each
                for one in parameters
                for each in (_parameters(options[one])[0] if one in options else [one])
                if each not in supplied
            ]
            raise KernelgapError(f"{key}.{name} is not a known key. {choices(name, valid)}")
        value = (
            nested(given[name], f"{key}.{name}")
            if isinstance(given[name], Mapping) and TARGET in given[name]
            else given[name]
        )
        arguments[name] = _checked(parameters.get(name, (rest,))[0], value, f"{key}.{name}")
    for name, (_, required) in parameters.items():
        if required and name not in (*arguments, *supplied):
            raise KernelgapError(f"{key}.{name} is required")
    return {name: arguments[name] for name in (*given, *options) if name in arguments}


def _is_foreign(target: Any) -> bool:
    return inspect.isclass(target) and issubclass(target, gpytorch.kernels.Kernel) and not issubclass(target, Kernel)


def _plain_gpytorch(node: Config, key: str, settings: dict[str, Setting], prefix: str = "") -> Any:
    """A GPyTorch kernel and those inside it. A key that its constructor does not take sets a parameter."""
    target = _resolve(node, key)
    if inspect.isclass(target) and issubclass(target, Kernel):
        raise KernelgapError(
            f"{key} is a kernelgap kernel inside a GPyTorch one. Combine them with kernelgap.kernels.Sum or Product"
        )
    if not _is_foreign(target):
        return instantiate(node, key)
    given = {name: value for name, value in node.items() if name in _parameters(target)[0]}
    for name in node.keys() - given.keys() - {TARGET, POSITIONAL}:
        settings[prefix + name] = _checked(Setting, node[name], f"{key}.{name}")
    terms = [
        _plain_gpytorch(each, f"{key}.{POSITIONAL}.{n}", settings, f"{prefix}kernels.{n}.")
        for n, each in enumerate(node.get(POSITIONAL, ()))
    ]
    arguments = _arguments(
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
    target = _resolve(node, key)
    if _is_foreign(target):
        settings: dict[str, Setting] = {}
        with repeatable():
            built = _call(Foreign, key, _plain_gpytorch(node, key, settings), **settings)
    else:
        built = _call(
            target,
            key,
            **_arguments(target, {name: each for name, each in node.items() if name != TARGET}, key, instantiate),
        )
    if not isinstance(built, expected):
        raise KernelgapError(f"{key}.{TARGET} must give a {expected.__name__}, not a {type(built).__name__}")
    return built


def loader(node: Config) -> Callable[[int], Dataset]:
    """Check a dataset's keys now, and return the function of the seed that loads it."""
    target = _resolve(node, "dataset")
    arguments = _arguments(
        target, {name: each for name, each in node.items() if name != TARGET}, "dataset", instantiate, ("seed",)
    )

    def load(seed: int) -> Dataset:
        data = _call(target, "dataset", **arguments | ({"seed": seed} if "seed" in _parameters(target)[0] else {}))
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
            _checked(bool, config["decay_rate"], "decay_rate"),
        )


def targets(node: Any) -> Iterator[str]:
    """Every `_target_` in a configuration."""
    if isinstance(node, Mapping):
        if TARGET in node:
            yield str(node[TARGET])
        node = list(node.values())
    if isinstance(node, list):
        for each in node:
            yield from targets(each)


def _is_trusted(target: str) -> bool:
    """Only what these packages define and export counts: a dotted path through one could reach any module."""
    package, _, name = target.rpartition(".")
    exported = vars(sys.modules[package]).get(name) if package in TRUSTED_PACKAGES else None
    return callable(exported) and exported.__module__.startswith(package)


def check_trusted(config: Config) -> None:
    for target in targets(config):
        if not _is_trusted(target):
            raise KernelgapError(
                f"This run's configuration would run {target}, which is outside kernelgap and GPyTorch. "
                "Add --trust if you trust whoever made the run"
            )
