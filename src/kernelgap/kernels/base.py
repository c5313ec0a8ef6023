"""What every kernel is: hyperparameters that follow the data, and a Gram matrix that is a function of them."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self, TypeAlias

import gpytorch
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from kernelgap.errors import KernelgapError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values
from kernelgap.observations import Observations, Scales

Gram: TypeAlias = Callable[[Values], Tensor]
"""A Gram matrix (..., N, M) on fixed inputs, for a batch (...) of hyperparameter values."""


class Kernel(gpytorch.kernels.Kernel):
    """Subclasses write `declare` and `between`. The result also works in a plain GPyTorch model.

    Keyword arguments are the user's settings for hyperparameters, or other kernels that this one is made of.
    """

    stationary = False
    elementwise = True
    """False where the Gram matrix is one matrix product, which gains nothing from being split up."""
    has_data = False

    def __init__(self, **settings: Setting | Kernel) -> None:
        super().__init__()
        self.settings = {name: each for name, each in settings.items() if not isinstance(each, Kernel)}
        self.parts: Any = torch.nn.ModuleDict(
            {name: each for name, each in settings.items() if isinstance(each, Kernel)}
        )
        self._register(Scales.unit(self.inputs_named()))

    def inputs_named(self) -> int:
        """How many inputs the settings speak of, which is all there is to go on before the data is seen."""
        return max([1, *(len(each) for each in self.settings.values() if isinstance(each, list))])

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        """The kernel's own hyperparameters. Whatever else it takes from the data goes in buffers."""
        return {}

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        """For inputs (..., N, D) and (..., M, D). Work that needs no hyperparameter is done once, here."""
        raise NotImplementedError

    @property
    def state_size(self) -> int | None:
        """Offers the state-space solver a Matérn process of smoothness `state_size` - 1/2."""
        return None

    def at_lags(self, lags: Tensor) -> Gram:
        """The first row (..., 1, L) of a stationary Gram matrix, for lags (L, 1)."""
        return self.between(torch.zeros_like(lags[:1]), lags)

    def diagonal(self, x: Tensor, values: Values) -> Tensor:
        if self.stationary:
            variance = self.between(x[..., :1, :], x[..., :1, :])(values)[..., 0]
            return variance.expand(*variance.shape[:-1], x.shape[-2])
        return torch.cat([self.between(each, each)(values).diagonal(dim1=-2, dim2=-1) for each in x.split(64, -2)], -1)

    def spectrum(self, values: Values, dim: int) -> tuple[Tensor, Tensor] | None:
        """For a spectral kernel, frequencies (F,) along one input and the one-sided density (..., F) at them."""
        return None

    def check_inputs(self, x: Tensor) -> None:
        """Refuse inputs at which the kernel is not valid."""
        for part in self.parts.values():
            part.check_inputs(x)

    def adapt(self, x: ArrayLike, y: ArrayLike) -> Self:
        """A copy that follows this data: a lengthscale for each input, periods, a frequency grid."""
        return self.adapted(Scales.of(Observations.of(x, np.asarray(y) - np.asarray(y).mean())))

    def adapted(self, scales: Scales) -> Self:
        kernel = deepcopy(self)
        for name, part in self.parts.items():
            kernel.parts[name] = part.adapted(kernel.scales_for_part(scales))
        kernel.has_data = True
        kernel._register(scales)
        return kernel

    def scales_for_part(self, scales: Scales) -> Scales:
        return scales

    def prefix(self, part: str) -> str:
        """What stands before the names of a part's hyperparameters."""
        return f"{part}."

    @property
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        return self._with_parts(self.own, lambda part: part.hyperparameters)

    def current(self) -> Values:
        """The values of the torch parameters, which a plain GPyTorch model trains."""
        own = {name: self._raw(name).exp() if each.positive else self._raw(name) for name, each in self.own.items()}
        return self._with_parts(own, Kernel.current)

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **_: Any) -> Tensor:
        values, dtype = self.current(), x1.dtype
        x1, x2 = x1.double(), x2.double()
        self.check_inputs(x1)
        self.check_inputs(x2)
        if diag and torch.equal(x1, x2):
            return self.diagonal(x1, values).to(dtype)
        gram = self.between(x1, x2)(values).to(dtype)
        return gram.diagonal(dim1=-2, dim2=-1) if diag else gram

    @property
    def is_stationary(self) -> bool:
        return self.stationary

    @property
    def lengthscale(self) -> Tensor | None:
        return self.current().get("lengthscale")

    def __getattr__(self, name: str) -> Any:
        return self.current()[name] if name in self.__dict__.get("own", ()) else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__.get("own", ()):
            tensor = torch.as_tensor(value, dtype=torch.float64).flatten()
            self._raw(name).data.copy_(tensor.log() if self.own[name].positive else tensor)
        else:
            super().__setattr__(name, value)

    def _with_parts(self, own: dict[str, Any], collect: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        parts = self.parts.items()
        return {self.prefix(name) + key: each for name, part in parts for key, each in collect(part).items()} | own

    def _raw(self, name: str) -> Tensor:
        return self._parameters["raw_" + name.replace(".", "_")]

    def _register(self, scales: Scales) -> None:
        declared = self.declare(scales)
        self.own = {name: each.given(name, self.settings.get(name)) for name, each in declared.items()}
        for name, each in self.own.items():
            start = torch.tensor(np.log(each.starts[0]) if each.positive else each.starts[0])
            self.register_parameter("raw_" + name.replace(".", "_"), torch.nn.Parameter(start, not each.held))


class FeatureKernel(Kernel):
    """k(x, x') = phi(x)' S phi(x') for fixed features phi, which offers a solver that is linear in the rows."""

    elementwise = False
    covered: Tensor  # (2, D): the features repeat outside this range
    horizon_key: str

    @property
    def feature_count(self) -> int | None:
        """None where the kernel has no finite form for this data."""
        raise NotImplementedError

    def features(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def between_features(self, phi1: Tensor, phi2: Tensor) -> Gram:
        raise NotImplementedError

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        return self.between_features(self.features(x1), self.features(x2))

    def check_inputs(self, x: Tensor) -> None:
        excess = torch.maximum(self.covered[0] - x, x - self.covered[1]).max()
        if excess > 0:
            raise KernelgapError(
                f"An input lies {excess:.6g} (in units of x) past the range that the fit covers, where the "
                "kernel "
                f"would replay the training data. Fit again with a larger {self.horizon_key}"
            )
