"""Sums and products. A term's hyperparameters are called `term.name`."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce
from itertools import chain, product
from typing import Any, Self

import gpytorch
import numpy as np
import torch
from torch import Tensor

from kernelgap.errors import KernelgapError
from kernelgap.hyperparameters import Hyperparameter, Values
from kernelgap.kernels.base import Gram, Kernel, form_of
from kernelgap.kernels.columns import OnColumns, by_column
from kernelgap.kernels.foreign import as_kernel
from kernelgap.kernels.forms import Form
from kernelgap.observations import Scales

GROUP = "()"  # starts the key of a part that is itself an unnamed sum or product


class Composite(Kernel):
    """Terms that are given no names take their kernels' own, numbered where one repeats in the whole expression."""

    combine: Callable[[Any, Any], Any]
    sign: str

    def __init__(self, *terms: Kernel | gpytorch.kernels.Kernel, **named: Kernel | gpytorch.kernels.Kernel) -> None:
        if bool(terms) == bool(named):
            raise KernelgapError("A sum or product of kernels needs at least one term, and names for all or none")
        super().__init__()
        self.named = bool(named)
        self.parts = {name: as_kernel(term) for name, term in named.items()} or _name(map(as_kernel, terms), Counter())
        self.stationary = all(term.stationary for term in self.parts.values())
        self.timeless = all(term.timeless for term in self.parts.values())
        roles = [
            hyperparameter.role for part in self.parts.values() for hyperparameter in part.hyperparameters.values()
        ]
        if roles.count("latent") > 1:
            raise KernelgapError("Only one term can be an FKL, which already learns a whole spectrum")

    @classmethod
    def of(cls, *terms: Any) -> Kernel:
        """(a + b) + c as one sum of three."""
        flat = (term.parts.values() if _is_group(term) and isinstance(term, cls) else [term] for term in terms)
        return cls(*(term for some in flat for term in some))

    def mapped(self, change: Callable[[Kernel], Kernel]) -> Self:
        """With each term changed, under its old name."""
        parts = {name: change(term) for name, term in self.parts.items()}
        return self._changed(parts=parts, stationary=all(term.stationary for term in parts.values()))

    def prefix(self, part: str) -> str:
        return "" if part.startswith(GROUP) else f"{part}."

    def __repr__(self) -> str:
        if self.named:
            return f"{type(self).__name__}({', '.join(f'{name}={term!r}' for name, term in self.parts.items())})"
        terms = self.parts.values()
        return f" {self.sign} ".join(f"({t!r})" if isinstance(t, Sum) and not t.named else repr(t) for t in terms)

    def _declared_by(self, name: str) -> dict[str, Hyperparameter]:
        term = self.parts[name]
        declared = term.hyperparameters if self.named or term.parts else by_column(term.hyperparameters, term.inputs)
        return {self.prefix(name) + key: found for key, found in declared.items()}

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        grams = {name: term.between(x1, x2) for name, term in self.parts.items()}
        return lambda values: reduce(self.combine, (gram(self.values_of(name, values)) for name, gram in grams.items()))

    def diagonal(self, x: Tensor, values: Values) -> Tensor:
        terms = self.parts.items()
        return reduce(self.combine, (term.diagonal(x, self.values_of(name, values)) for name, term in terms))

    def _coordinates_of_terms(self, x: Tensor, values: Values) -> list[list[Tensor]]:
        return [term.coordinates(x, self.values_of(name, values)) for name, term in self.parts.items()]

    def form(self, values: Values) -> Form | None:
        forms = [form_of(term, self.values_of(name, values)) for name, term in self.parts.items()]
        return None if any(form is None for form in forms) else reduce(self.combine, forms)


def _is_group(kernel: Any) -> bool:
    return isinstance(kernel, Composite) and not kernel.named


def _name(terms: Iterable[Kernel], seen: Counter[str]) -> dict[str, Kernel]:
    named: dict[str, Kernel] = {}
    for term in terms:
        if _is_group(term):
            named[f"{GROUP}{len(named)}"] = term._changed(parts=_name(term.parts.values(), seen))
        else:
            seen[term.name] += 1
            named[term.name if seen[term.name] == 1 else f"{term.name}_{seen[term.name]}"] = term
    return named


class Sum(Composite):
    """What `+` gives.

    Args:
        *terms: Kernels, ours or GPyTorch's.
        **named: The same, under names of your own.

    >>> list(Sum(slow=RBF(), fast=RBF()).hyperparameters)
    ['slow.lengthscale', 'slow.variance', 'fast.lengthscale', 'fast.variance']
    """

    combine, sign = staticmethod(operator.add), "+"

    def coordinates(self, x: Tensor, values: Values) -> list[Tensor]:
        return list(chain.from_iterable(self._coordinates_of_terms(x, values)))

    @property
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        """Terms that started alike would stay tied, so each repeat takes its starts in another order."""
        declared: dict[str, Hyperparameter] = {}
        seen: Counter[bytes] = Counter()
        for name, term in self.parts.items():
            own = self._declared_by(name)
            columns = repr(term.columns) if isinstance(term, OnColumns) else ""
            look = columns.encode() + b"".join(found.starts.tobytes() for found in own.values())
            declared |= {key: _apart(found, seen[look]) for key, found in own.items()}
            seen[look] += 1
        return declared


def _apart(hyperparameter: Hyperparameter, repeat: int) -> Hyperparameter:
    if not repeat or hyperparameter.held or hyperparameter.role != "plain" or not hyperparameter.positive:
        return hyperparameter
    turns, shift = divmod(repeat, len(hyperparameter.starts))
    starts = np.roll(hyperparameter.starts, -shift, 0) * 0.3**turns
    return replace(hyperparameter, starts=starts.clip(*hyperparameter.bounds))


class Product(Composite):
    """What `*` gives. One factor's variance is inferred, and the others' are 1 unless they have numbers.

    Args:
        *terms: Kernels, ours or GPyTorch's.
        **named: The same, under names of your own.

    >>> [name for name, each in (Periodic() * RBF()).hyperparameters.items() if each.held]
    ['rbf.variance']
    """

    combine, sign = staticmethod(operator.mul), "*"

    def __init__(self, *terms: Kernel | gpytorch.kernels.Kernel, **named: Kernel | gpytorch.kernels.Kernel) -> None:
        super().__init__(*terms, **named)
        self.leader, self.held_variance = self._share_out()

    def coordinates(self, x: Tensor, values: Values) -> list[Tensor]:
        return [torch.cat(factors, -1) for factors in product(*self._coordinates_of_terms(x, values))]

    def _share_out(self) -> tuple[int, float]:
        """The place of the factor whose variance is inferred, and the product of the variances that are held."""
        amplitudes = {place: own for place, term in enumerate(self.parts.values()) if (own := _amplitudes(term))}
        free = {place: own for place, own in amplitudes.items() if not all(amplitude.held for amplitude in own)}
        constrained = [
            place for place, own in free.items() if any(amplitude.is_given and not amplitude.held for amplitude in own)
        ]
        if len(constrained) > 1 and not self.named:
            raise KernelgapError("Only one factor of a product can have its variance inferred: they would trade off")

        def claim(place: int) -> tuple[bool, int]:
            return any(amplitude.is_given for amplitude in free[place]), sum(
                amplitude.size for amplitude in free[place]
            )

        held = [own for place, own in amplitudes.items() if place not in free]
        held_variance = math.prod(sum(amplitude.variance for amplitude in own) for own in held)
        return max(free, key=claim, default=-1), held_variance

    def for_data(self, scales: Scales) -> Self:
        """Only data shows a GPyTorch kernel's variance and the number of slopes, and these may change who leads."""
        kernel = super().for_data(scales)
        leader, held_variance = kernel._share_out()
        if (leader, held_variance) == (self.leader, self.held_variance):
            return kernel
        return Kernel.for_data(self._changed(leader=leader, held_variance=held_variance), scales)

    def scales_for(self, part: str, scales: Scales) -> Scales:
        leads = list(self.parts).index(part) == self.leader
        return scales.with_y_std(scales.y_std / self.held_variance**0.5 if leads else 1.0)

    @property
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        declared: dict[str, Hyperparameter] = {}
        for place, name in enumerate(self.parts):
            own = self._declared_by(name)
            amplitudes = [key for key, found in own.items() if found.amplitude]
            if amplitudes and place != self.leader and not any(own[key].is_given for key in amplitudes):
                first = own[amplitudes[0]]
                # Several slopes or weights are a shape as well as a scale, and the shape must be learned.
                own[amplitudes[0]] = replace(
                    first if first.size > 1 else first.held_at(first.starts[0]), amplitude=False
                )
            declared |= own
        return declared


def _amplitudes(kernel: Kernel) -> list[Hyperparameter]:
    return [hyperparameter for hyperparameter in kernel.hyperparameters.values() if hyperparameter.amplitude]
