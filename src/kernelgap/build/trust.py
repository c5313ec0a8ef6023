"""Which code a stored configuration may run."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

from kernelgap.build.signatures import TARGET, Config
from kernelgap.errors import KernelgapError

TRUSTED_PACKAGES = (
    "kernelgap.kernels",
    "kernelgap.models",
    "kernelgap.inference",
    "kernelgap.data",
    "gpytorch.kernels",
    "gpytorch.constraints",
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
