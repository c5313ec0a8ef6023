"""Checking a configuration's values against the signature of its `_target_`, so that no class needs a schema."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any, get_args, get_type_hints

import gpytorch
from pydantic import ConfigDict, TypeAdapter, ValidationError

from kernelgap.errors import KernelgapError, SettingError, choices
from kernelgap.hyperparameters import Inferred
from kernelgap.inference import Inference
from kernelgap.kernels import Kernel
from kernelgap.methods.base import Method
from kernelgap.models import GP
from kernelgap.runtime.parameters import parameters_of

type Config = dict[str, Any]

TARGET, POSITIONAL = "_target_", "_args_"


def resolve(node: Any, key: str) -> Any:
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
def keywords_of(target: Callable[..., Any]) -> tuple[dict[str, tuple[Any, bool]], Any]:
    """Each keyword's type and whether it is required; then the type of further keywords, if the target uses them."""
    functions = (
        [vars(base)["__init__"] for base in target.__mro__[:-1] if "__init__" in vars(base)]
        if inspect.isclass(target)
        else [target]
    )
    found: dict[str, tuple[Any, bool]] = {}
    for function in functions:
        try:
            hints = get_type_hints(function)
        except NameError:  # a type that was imported only for checking
            hints = {}
        listed = [parameter for name, parameter in parameters_of(function).items() if name != "self"]
        for parameter in listed:
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                found.setdefault(
                    parameter.name,
                    (hints.get(parameter.name, Any), parameter.default is parameter.empty and function is functions[0]),
                )
        rest = next(
            (hints.get(parameter.name, Any) for parameter in listed if parameter.kind is parameter.VAR_KEYWORD), None
        )
        # Other **kwargs go up to a base class, where GPyTorch would swallow a misspelt one.
        takes_kernels = gpytorch.kernels.Kernel in (rest, *get_args(rest))
        if rest is None or takes_kernels or function in (gpytorch.kernels.Kernel.__init__, Kernel.__init__):
            return found, rest if takes_kernels else None
    return found, None


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(tuple[kind], config=ConfigDict(arbitrary_types_allowed=True, extra="forbid"))


def checked(kind: Any, value: Any, key: str) -> Any:
    try:
        return _adapter(kind).validate_python((value,))[0]
    except ValidationError as error:
        problems = error.errors()
        if Inferred in get_args(kind):
            expected = "a number, a list, null, or {low, high, median, relative, spread, start}" + (
                ", or linear" if "linear" in str(kind) else ""
            )
        else:
            expected = " or ".join(
                dict.fromkeys(
                    problem["msg"].removeprefix("Input should be ").split(", unable")[0] for problem in problems
                )
            )
        raise KernelgapError(f"{key}={value} is not valid: expected {expected}") from None


def _is_options(kind: Any) -> bool:
    """A dataclass argument, such as `Holdout`, takes its fields from the keys beside the others."""
    return inspect.isclass(kind) and dataclasses.is_dataclass(kind) and not issubclass(kind, GP | Inference | Method)


def call(target: Callable[..., Any], key: str, *args: Any, **kwargs: Any) -> Any:
    try:
        return target(*args, **kwargs)
    except SettingError as error:
        raise KernelgapError(f"{key}.{error}") from None


def checked_arguments(
    target: Callable[..., Any],
    given: Config,
    key: str,
    nested: Callable[[Any, str], Any],
    supplied: tuple[str, ...] = (),
) -> Config:
    parameters, rest = keywords_of(target)
    options = {name: kind for name, (kind, _) in parameters.items() if _is_options(kind)}
    fields = {
        name: {field: given[field] for field in keywords_of(kind)[0] if field in given}
        for name, kind in options.items()
    }
    arguments = {
        name: call(options[name], key, **checked_arguments(options[name], own, key, nested))
        for name, own in fields.items()
        if own
    }
    for name in given.keys() - {TARGET, POSITIONAL} - {field for own in fields.values() for field in own}:
        if name not in parameters and rest is None:
            valid = [
                field
                for one in parameters
                for field in (keywords_of(options[one])[0] if one in options else [one])
                if field not in supplied
            ]
            raise KernelgapError(f"{key}.{name} is not a known key. {choices(name, valid)}")
        value = (
            nested(given[name], f"{key}.{name}")
            if isinstance(given[name], Mapping) and TARGET in given[name]
            else given[name]
        )
        arguments[name] = checked(parameters.get(name, (rest,))[0], value, f"{key}.{name}")
    for name, (_, required) in parameters.items():
        if required and name not in (*arguments, *supplied):
            raise KernelgapError(f"{key}.{name} is required")
    return {name: arguments[name] for name in (*given, *options) if name in arguments}
