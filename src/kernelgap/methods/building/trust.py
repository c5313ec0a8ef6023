"""Which code a stored configuration may run."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from kernelgap.errors import KernelgapError
from kernelgap.methods.building.signatures import TARGET, Config

TRUSTED_PACKAGES = (
    "kernelgap.kernels",
    "kernelgap.models",
    "kernelgap.inference",
    "kernelgap.data",
    "kernelgap.methods",
    "gpytorch.kernels",
    "gpytorch.constraints",
)
SCIKIT_LEARN = (
    "sklearn.compose",
    "sklearn.cross_decomposition",
    "sklearn.decomposition",
    "sklearn.dummy",
    "sklearn.ensemble",
    "sklearn.feature_selection",
    "sklearn.gaussian_process",
    "sklearn.gaussian_process.kernels",
    "sklearn.impute",
    "sklearn.isotonic",
    "sklearn.kernel_approximation",
    "sklearn.kernel_ridge",
    "sklearn.linear_model",
    "sklearn.neighbors",
    "sklearn.neural_network",
    "sklearn.pipeline",
    "sklearn.preprocessing",
    "sklearn.svm",
    "sklearn.tree",
)


def targets(node: Any) -> Iterator[str]:
    """Every `_target_` in a configuration."""
    if isinstance(node, Mapping):
        if TARGET in node:
            yield str(node[TARGET])
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from targets(item)


def _is_trusted(target: str) -> bool:
    """Only what these packages define and export counts: a dotted path through one could reach any module."""
    package, _, name = target.rpartition(".")
    if package in SCIKIT_LEARN:
        return hasattr(vars(import_module(package)).get(name), "get_params")
    exported = vars(import_module(package)).get(name) if package in TRUSTED_PACKAGES else None
    return callable(exported) and exported.__module__.startswith(package)


def _caches(node: Any) -> bool:
    """A pipeline's `memory` is a folder from which it would load pickles."""
    if isinstance(node, Mapping):
        return isinstance(node.get("memory"), str) or _caches(list(node.values()))
    return isinstance(node, list) and any(map(_caches, node))


def check_trusted(config: Config) -> None:
    for target in targets(config):
        if not _is_trusted(target) or (target.startswith("sklearn.pipeline") and _caches(config)):
            raise KernelgapError(
                f"This run's configuration would run {target}, which is outside kernelgap, GPyTorch and scikit-learn. "
                "Add --trust if you trust whoever made the run"
            )
