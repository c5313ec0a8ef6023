"""A kernel on some of the columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from torch import Tensor

from kernelgap.errors import KernelgapError, choices
from kernelgap.hyperparameters import Hyperparameter, Values
from kernelgap.kernels.base import Gram, Kernel, form_of
from kernelgap.kernels.category import Category
from kernelgap.kernels.forms import Form
from kernelgap.observations import Input, Scales


def find(column: str, inputs: Sequence[Input]) -> int:
    """Its place, whatever its letter case and spacing."""
    names = [known.name for known in inputs]
    loose = [" ".join(name.split()).casefold() for name in (column, *names)]
    if column not in names and loose[0] not in loose[1:]:
        raise KernelgapError(f"The kernel names {column!r}, which is no input or covariate. {choices(column, names)}")
    return names.index(column) if column in names else loose[1:].index(loose[0])


def by_column(hyperparameters: dict[str, Hyperparameter], inputs: Sequence[Input]) -> dict[str, Hyperparameter]:
    """Those with an entry for each of several inputs, labelled with the inputs' names."""
    names = tuple(column.name for column in inputs)
    return {
        key: replace(hyperparameter, labels=names)
        if hyperparameter.size == len(names) > 1 and not hyperparameter.labels
        else hyperparameter
        for key, hyperparameter in hyperparameters.items()
    }


class OnColumns(Kernel):
    """What `Kernel.on` gives.

    Args:
        kernel: Any kernel.
        columns: Names of inputs or covariates.

    >>> OnColumns(RBF(), ["lon", "lat"])
    RBF().on('lon', 'lat')
    """

    def __init__(self, kernel: Kernel, columns: list[str]) -> None:
        if not columns or len(set(columns)) < len(columns):
            raise KernelgapError(f"{kernel!r} needs one or more different columns, not {columns}")
        self.columns, self.dims = columns, list(range(len(columns)))
        self.stationary = kernel.stationary
        self.elementwise = kernel.elementwise
        self.timeless = kernel.timeless
        super().__init__(kernel=kernel)

    @property
    def kernel(self) -> Kernel:
        return self.parts["kernel"]

    @property
    def name(self) -> str:
        return self.kernel.name

    def __repr__(self) -> str:
        inner = f"({self.kernel!r})" if len(self.kernel.parts) > 1 else repr(self.kernel)
        return f"{inner}.on({', '.join(map(repr, self.columns))})"

    def prefix(self, part: str) -> str:
        return ""

    def scales_for(self, part: str, scales: Scales) -> Scales:
        self.dims = [find(column, scales.inputs) for column in self.columns]
        own = scales.only(self.dims)
        labelled = [column.name for column in own.inputs if column.labels]
        if labelled and not self.kernel.parts and not isinstance(self.kernel, Category):
            raise KernelgapError(f"{labelled[0]!r} holds labels, which have no distance. Use category({labelled[0]})")
        return own

    @property
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        declared = self.kernel.hyperparameters
        return declared if self.kernel.parts else by_column(declared, self.kernel.inputs)

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        if not self.has_data:
            raise KernelgapError(f"{self!r} names columns, and a tensor has no names. Give it those columns alone")
        return self.kernel.between(x1[..., self.dims], x2[..., self.dims])

    def diagonal(self, x: Tensor, values: Values) -> Tensor:
        return self.kernel.diagonal(x[..., self.dims], values)

    def coordinates(self, x: Tensor, values: Values) -> list[Tensor]:
        return self.kernel.coordinates(x[:, self.dims], values)

    def check_inputs(self, x: Tensor) -> None:
        self.kernel.check_inputs(x[..., self.dims])

    def form(self, values: Values) -> Form | None:
        form = form_of(self.kernel, values)
        if form is None or (self.dims[0] != 0 and not self.kernel.timeless):
            return None
        return form if form.loading is None else replace(form, loading=lambda x: form.loadings(x[:, self.dims]))


def columns_named(kernel: Kernel) -> Iterator[str]:
    if isinstance(kernel, OnColumns):
        yield from kernel.columns
    else:
        for part in kernel.parts.values():
            yield from columns_named(part)
