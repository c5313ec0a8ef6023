"""What every kernel is: hyperparameters that follow the data, and a Gram matrix that is a function of them."""

import re
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from kernelgap.errors import KernelgapError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values
from kernelgap.kernels.forms import Form
from kernelgap.observations import Observations, Scales
from kernelgap.runtime.parameters import parameters_of

if TYPE_CHECKING:
    from kernelgap.kernels.module import Module

type Gram = Callable[[Values], Tensor]
"""A Gram matrix (..., N, M) on fixed inputs, for a batch (...) of hyperparameter values."""


class _Frozen(type):
    """Records a kernel's arguments, and closes it to changes once its constructor has run."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        kernel = super().__call__(*args, **kwargs)
        named = [each.name for each in parameters_of(kernel.__init__).values() if each.kind < each.VAR_POSITIONAL]
        vars(kernel).update(
            arguments=dict(zip(named, args, strict=False)) | kwargs, terms=args[len(named) :], frozen=True
        )
        return kernel


class Kernel(metaclass=_Frozen):
    """An immutable description of a covariance function. A subclass writes `declare` and `between`.

    Args:
        **settings: For each hyperparameter a number, which holds it, or None or `Inferred`. A kernel is a part
            of this one.

    >>> Matern(nu=1.5).on("depth") + Periodic(period=7) * RBF()
    Matern(nu=1.5).on('depth') + Periodic(period=7) * RBF()
    """

    stationary = False
    elementwise = True
    """False where the Gram matrix is one matrix product, which gains nothing from being split up."""
    timeless = False
    """True where its state-space form needs no order of the rows, and so suits any column."""
    buffers: tuple[str, ...] = ()
    frozen = False
    has_data = False
    arguments: dict[str, Any]  # of its constructor, by name
    terms: tuple[Any, ...]  # and those that have none

    def __init__(self, **settings: Setting | Kernel) -> None:
        self.settings = {name: setting for name, setting in settings.items() if not isinstance(setting, Kernel)}
        self.parts = {name: setting for name, setting in settings.items() if isinstance(setting, Kernel)}
        self._declare_on(Scales.unit(self.inputs_named()))  # so that a bad setting is refused at once

    # What a subclass writes.

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        """The kernel's own hyperparameters. Whatever else it takes from the data goes through `register_buffer`."""
        return {}

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        """For inputs (..., N, D) and (..., M, D). Work that needs no hyperparameter is done once, here."""
        raise NotImplementedError

    # What it may offer besides.

    def form(self, values: Values) -> Form | None:
        """Its state-space form along the first input."""
        return None

    def coordinates(self, x: Tensor, values: Values) -> list[Tensor]:
        """For each term, coordinates (N, K) in which near rows are those that it ties together, at one setting."""
        return [x / x.new_tensor(self.span)]

    def spectrum(self, values: Values, dim: int) -> tuple[Tensor, Tensor] | None:
        """For a spectral kernel, frequencies (F,) along one input and the one-sided density (..., F) at them."""
        return None

    def at_lags(self, lags: Tensor) -> Gram:
        """The first row (..., 1, L) of a stationary Gram matrix, for lags (L, 1)."""
        return self.between(torch.zeros_like(lags[:1]), lags)

    def diagonal(self, x: Tensor, values: Values) -> Tensor:
        if self.stationary:
            variance = self.between(x[..., :1, :], x[..., :1, :])(values)[..., 0]
            return variance.expand(*variance.shape[:-1], x.shape[-2])
        return torch.cat(
            [self.between(block, block)(values).diagonal(dim1=-2, dim2=-1) for block in x.split(64, -2)], -1
        )

    def check_inputs(self, x: Tensor) -> None:
        """Refuse inputs at which the kernel is not valid."""
        for part in self.parts.values():
            part.check_inputs(x)

    def inputs_named(self) -> int:
        """How many inputs the settings speak of, which is all there is to go on before the data is seen."""
        return max([1, *(len(setting) for setting in self.settings.values() if isinstance(setting, list))])

    def scales_for(self, part: str, scales: Scales) -> Scales:
        return scales

    def prefix(self, part: str) -> str:
        """What stands before the names of a part's hyperparameters."""
        return f"{part}."

    # The algebra.

    def __add__(self, other: Any) -> Kernel:
        from kernelgap.kernels.composite import Sum

        return Sum.of(self, other)

    def __mul__(self, other: Any) -> Kernel:
        from kernelgap.kernels.composite import Product

        return Product.of(self, other)

    def on(self, *columns: str) -> Kernel:
        """The same kernel on these inputs or covariates alone."""
        from kernelgap.kernels.columns import OnColumns

        return OnColumns(self, list(columns))

    @cached_property
    def name(self) -> str:
        """What a formula calls it."""
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()

    def __repr__(self) -> str:
        listed = ", ".join(f"{key}={argument!r}" for key, argument in self.arguments.items() if argument is not None)
        return f"{type(self).__name__}({listed})"

    def __setattr__(self, name: str, value: Any) -> None:
        if self.frozen:
            raise KernelgapError(f"A kernel cannot be changed. Make another: {type(self).__name__}({name}={value!r})")
        super().__setattr__(name, value)

    # On data.

    def for_data(self, scales: Scales) -> Self:
        """A copy that follows this data: a lengthscale for each input, periods, a frequency grid."""
        kernel = self._changed(frozen=False, has_data=True, buffers=())
        kernel.parts = {name: part.for_data(kernel.scales_for(name, scales)) for name, part in self.parts.items()}
        kernel._declare_on(scales)
        kernel.frozen = True
        return kernel

    def adapt(self, x: ArrayLike, y: ArrayLike) -> Module:
        """The kernel on this data, as a `gpytorch.kernels.Kernel` whose parameters a plain GPyTorch model trains."""
        from kernelgap.kernels.module import Module

        return Module(self.for_data(Scales.of(Observations.of(x, np.asarray(y) - np.asarray(y).mean()))))

    def __call__(self, x1: Tensor, x2: Tensor | None = None) -> Tensor:
        """The Gram matrix of inputs (N, D) and (M, D), where every hyperparameter has a number."""
        if free := [name for name, hyperparameter in self.hyperparameters.items() if not hyperparameter.held]:
            raise KernelgapError(f"{self!r} has no number for {free[0]}. To train it in GPyTorch, use .adapt(x, y)")
        x1, x2 = (x.double().reshape(len(x), -1) for x in (x1, x1 if x2 is None else x2))
        return self.between(x1, x2)(self.starts())

    @property
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        parts = self.parts.items()
        nested = {
            self.prefix(name) + key: hyperparameter
            for name, part in parts
            for key, hyperparameter in part.hyperparameters.items()
        }
        return nested | self.own

    def starts(self) -> Values:
        return {name: torch.tensor(hyperparameter.starts[0]) for name, hyperparameter in self.hyperparameters.items()}

    def values_of(self, part: str, values: Values) -> Values:
        prefix = self.prefix(part)
        return {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}

    def register_buffer(self, name: str, value: Tensor) -> None:
        """In `declare`: keep a tensor as an attribute, which is stored with the model and moves to its device."""
        setattr(self, name, value)
        self.buffers = tuple(dict.fromkeys([*self.buffers, name]))

    def named_buffers(self) -> dict[str, Tensor]:
        parts = self.parts.items()
        nested = {f"parts.{name}.{key}": buffer for name, part in parts for key, buffer in part.named_buffers().items()}
        return nested | {name: getattr(self, name) for name in self.buffers}

    def with_buffers(self, buffers: dict[str, Tensor], path: str = "") -> Self:
        parts = {name: part.with_buffers(buffers, f"{path}parts.{name}.") for name, part in self.parts.items()}
        own = {name: buffers[path + name] for name in self.buffers if path + name in buffers}
        return self._changed(parts=parts, **own)

    def _changed(self, **attributes: Any) -> Self:
        vars(kernel := copy(self)).update(attributes)
        return kernel

    def _declare_on(self, scales: Scales) -> None:
        self.inputs, self.span = scales.inputs, scales.span
        self.own = {
            name: default.given(name, self.settings.get(name)) for name, default in self.declare(scales).items()
        }


def form_of(kernel: Kernel, values: Values) -> Form | None:
    """A subclass that changes the formula does not inherit the form that stood for the old one."""
    for kind in type(kernel).__mro__:
        if "form" in vars(kind):
            return kernel.form(values)
        if vars(kind).keys() & {"profile", "between"}:
            break
    return None


class FeatureKernel(Kernel):
    """k(x, x') = phi(x)' S phi(x') for fixed features phi, which offers a solver that is linear in the rows.

    >>> issubclass(FKL, FeatureKernel)
    True
    """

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
                f"An input lies {excess:.6g} (in units of x) past the range that the fit covers, where the kernel "
                f"would replay the training data. Fit again with a larger {self.horizon_key}"
            )
