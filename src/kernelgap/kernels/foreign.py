"""The adapter from GPyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import gpytorch
import numpy as np
import torch
from torch import Tensor

from kernelgap.errors import KernelgapError, SettingError, choices
from kernelgap.hyperparameters import Hyperparameter, Setting, Values, lengthscales, variances
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.kernels.module import Module
from kernelgap.kernels.periodic import shapes
from kernelgap.kernels.periods import periods
from kernelgap.kernels.stationary import TINY, differences
from kernelgap.observations import Scales

AMPLITUDES = ("variance", "outputscale", "mixture_weights")


@contextmanager
def repeatable() -> Iterator[None]:
    """A kernel that draws random features, when made or first used, must draw the same ones when reloaded."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def _exact_distance(
    x1: Tensor, x2: Tensor, diag: bool = False, last_dim_is_batch: bool = False, square_dist: bool = False, **_: Any
) -> Tensor:
    """Replaces `covar_dist`, whose expanded squares lose near distances among large inputs."""
    if last_dim_is_batch:
        x1, x2 = x1.mT[..., None], x2.mT[..., None]
    squares = (x1 - x2).square().sum(-1) if diag else differences(x1, x2).square().sum(-3)
    return squares if square_dist else squares.clamp_min(TINY).sqrt()


class Foreign(Kernel):
    """A GPyTorch kernel whose parameters, less their `raw_`, are held, bounded and logged like any other's.

    It gains a `variance` unless it has an amplitude of its own.

    Args:
        kernel: Any `gpytorch.kernels.Kernel`. A value that was set on it is where the fit starts.
        **settings: For its parameters.

    >>> Foreign(gpytorch.kernels.RQKernel(), alpha=2.0)
    Foreign(RQKernel, alpha=2.0)
    """

    def __init__(self, kernel: gpytorch.kernels.Kernel, **settings: Setting) -> None:
        for name, *_ in kernel.named_priors():
            raise KernelgapError(f"{name} would be ignored. Give a prior as Foreign(kernel, NAME=Inferred(...))")
        self.wrapped = deepcopy(kernel).double()
        for module in self.wrapped.modules():
            if isinstance(module, gpytorch.kernels.Kernel):
                module.covar_dist = _exact_distance
        names = [name for name, *_ in self._unknowns()]
        self.scaled = not any(name.rpartition(".")[2] in AMPLITUDES for name in names)
        if self.scaled:
            names.append("variance")
        for name in settings.keys() - names:
            raise SettingError(f"{name} is no argument or parameter of {type(kernel).__name__}. {choices(name, names)}")
        super().__init__(**settings)

    @cached_property
    def name(self) -> str:
        return type(self.wrapped).__name__.removesuffix("Kernel").lower()

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self.settings.items() if value is not None)
        return f"Foreign({type(self.wrapped).__name__}{settings})"

    def _unknowns(self) -> Iterator[tuple[str, str, Tensor, Any]]:
        for raw, parameter, constraint in self.wrapped.named_parameters_and_constraints():
            if parameter.requires_grad:
                yield raw.replace("raw_", ""), raw, parameter, constraint

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        if not self.has_data:
            return {}  # the shapes depend on the number of inputs
        self.wrapped = deepcopy(self.wrapped)
        self._one_lengthscale_for_each_input(scales.dims)
        declared = {
            name: self._follow(scales, name, parameter, constraint)
            for name, _, parameter, constraint in self._unknowns()
        }
        if self.scaled:
            declared["variance"] = variances(1.0)
        # Whatever the kernel's own units, its amplitudes start where k(x, x) is the data's variance.
        given = {
            name: default if default.amplitude else default.given(name, self.settings.get(name))
            for name, default in declared.items()
        }
        start = {name: torch.tensor(found.starts[0]) for name, found in given.items()}
        x = torch.tensor(scales.train.x[:: 1 + len(scales.train) // 64])
        with repeatable():
            factor = scales.y_std**2 / (self.diagonal(x, start).abs().mean().item() or 1.0)
        return declared | {
            name: variances(np.full(found.size, factor**0.5)) for name, found in declared.items() if found.amplitude
        }

    def _one_lengthscale_for_each_input(self, dims: int) -> None:
        """Only GPyTorch's own kernels are known to allow it; a user's kernel can set `ard_num_dims`."""
        for module in self.wrapped.modules():
            stock = type(module).__module__.startswith("gpytorch.") and getattr(module, "has_lengthscale", False)
            if getattr(module, "ard_num_dims", None) is not None and module.active_dims is None:
                if module.ard_num_dims not in (1, dims):
                    raise KernelgapError(f"ard_num_dims is {module.ard_num_dims}, and the data has {dims} inputs")
                if module.ard_num_dims < dims:  # one lengthscale for all of them
                    module.ard_num_dims = None
            elif stock and module.active_dims is None and dims > 1:
                module.ard_num_dims = dims
                for name in {"raw_lengthscale", "raw_period_length"} & module._parameters.keys():
                    module.register_parameter(name, torch.nn.Parameter(module._parameters[name].data.repeat(1, dims)))

    def _follow(self, scales: Scales, name: str, parameter: Tensor, constraint: Any) -> Hyperparameter:
        initial = (constraint.transform(parameter) if constraint else parameter).detach().flatten().numpy()
        if constraint is None or constraint.lower_bound.min() < 0:
            hyperparameter = Hyperparameter.normal(initial, 0.0, 10.0)
        else:
            owner, _, leaf = name.rpartition(".")
            module = self.wrapped.get_submodule(owner)
            hyperparameter = Hyperparameter.scale(initial, [1.0], (0.03, 30), (1e-6, 1e6))
            if leaf in AMPLITUDES:
                hyperparameter = variances(np.ones(len(initial)))
            elif leaf in ("lengthscale", "period_length"):
                if leaf == "period_length":
                    setting = self.settings.get(name) if len(initial) == scales.dims else None
                    by_input = periods(scales, setting, name)
                else:
                    by_input = shapes(scales) if hasattr(module, "period_length") else lengthscales(scales)
                dims = np.arange(scales.dims) if module.active_dims is None else module.active_dims.numpy()
                dims = np.resize(dims[scales.span[dims].argmax()] if len(dims) != len(initial) else dims, len(initial))
                hyperparameter = Hyperparameter(
                    by_input.starts[:, dims],
                    by_input.typical[:, dims],
                    by_input.bounds[:, dims],
                    unit=np.resize(by_input.unit, scales.dims)[dims],
                    span=None if by_input.span is None else by_input.span[dims],
                )
        if constraint is None:
            return hyperparameter
        if parameter.detach().any() and name.rpartition(".")[2] in ("lengthscale", "period_length"):  # it was set
            hyperparameter = replace(hyperparameter, starts=np.vstack([initial, hyperparameter.starts]))
        # A constraint's own ends have no raw value.
        low, high = np.sort([constraint.lower_bound.max().item(), constraint.upper_bound.min().item()])
        low, high = low + 1e-9 * abs(low), high - 1e-9 * abs(high) if np.isfinite(high) else high
        return replace(
            hyperparameter,
            **{key: getattr(hyperparameter, key).clip(low, high) for key in ("starts", "typical", "bounds")},
        )

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        kernel, unknowns = self.wrapped.to(x1.device), list(self._unknowns())
        names = [name for name, *_ in unknowns] + (["variance"] if self.scaled else [])

        def one(values: Values, a: Tensor, b: Tensor) -> Tensor:
            a, b = (x.reshape(-1, *x.shape[-2:]).squeeze(0) for x in (a, b))
            raw = {
                key: (constraint.inverse_transform(values[name]) if constraint else values[name]).view(parameter.shape)
                for name, key, parameter, constraint in unknowns
            }
            with gpytorch.settings.lazily_evaluate_kernels(False):
                gram = torch.func.functional_call(kernel, raw, (a, b)).to_dense()
            return gram * values["variance"] if self.scaled else gram

        def gram(values: Values) -> Tensor:
            used = {name: values[name] for name in names}
            batch = np.broadcast_shapes(x1.shape[:-2], *(value.shape[:-1] for value in used.values()))
            a, b = x1.expand(*batch, -1, -1), x2.expand(*batch, -1, -1)
            # GPyTorch takes a batch of inputs at once, but only one setting.
            settings = np.broadcast_shapes((1,) * len(batch), *(value.shape[:-1] for value in used.values()))
            looped = max((axis + 1 for axis, size in enumerate(settings) if size > 1), default=0)
            first = (0,) * (len(batch) - looped)
            grams = [
                one({name: value.expand(*batch, -1)[at + first] for name, value in used.items()}, a[at], b[at])
                for at in np.ndindex(batch[:looped])
            ]
            return torch.stack(grams).view(*batch, *grams[0].shape[-2:])

        return gram


def as_kernel(kernel: Kernel | gpytorch.kernels.Kernel) -> Kernel:
    """One of ours as it is, or GPyTorch's as one of ours."""
    if isinstance(kernel, Module):
        starts = kernel.kernel.starts()
        if not all(torch.allclose(value, starts[name]) for name, value in kernel.values().items()):
            raise KernelgapError("The values on this module would be ignored. Give them to the kernel as arguments")
        return kernel.kernel
    if not isinstance(kernel, Kernel | gpytorch.kernels.Kernel):
        raise KernelgapError(f"kernel must be an instance from kernelgap.kernels, not {type(kernel).__name__}")
    return kernel if isinstance(kernel, Kernel) else Foreign(kernel)
