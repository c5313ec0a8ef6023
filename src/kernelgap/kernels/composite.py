"""Sums and products of named kernels. A term's hyperparameters are called `term.name`."""

import operator
from collections.abc import Callable
from functools import reduce

import gpytorch
from torch import Tensor

from kernelgap.errors import KernelgapError
from kernelgap.hyperparameters import Values
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.kernels.foreign import as_kernel
from kernelgap.observations import Scales


class Sum(Kernel):
    combine: Callable[[Tensor, Tensor], Tensor] = staticmethod(operator.add)

    def __init__(self, **terms: gpytorch.kernels.Kernel) -> None:
        if not terms:
            raise KernelgapError("A sum or product of kernels needs at least one term")
        super().__init__(**{name: as_kernel(term) for name, term in terms.items()})
        self.stationary = all(term.stationary for term in self.parts.values())

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        grams = {self.prefix(name): term.between(x1, x2) for name, term in self.parts.items()}

        def own(values: Values, prefix: str) -> Values:
            return {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}

        return lambda values: reduce(self.combine, (gram(own(values, prefix)) for prefix, gram in grams.items()))


class Product(Sum):
    combine = staticmethod(operator.mul)

    def scales_for_part(self, scales: Scales) -> Scales:
        return scales.with_y_std(scales.y_std ** (1 / len(self.parts)))
