"""Kernels with a state-space form along the first input, in time and memory that are linear in the rows."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels import Kernel
from kernelgap.kernels.base import form_of
from kernelgap.kernels.forms import Form
from kernelgap.observations import Array
from kernelgap.solvers.base import LOADING_SECONDS, Conditional, Series, Solver, Terms

STRETCH_NUMBERS = 2**20  # of the states that the adjoint keeps at once
LONGEST_STRETCH = 2**15
MOST_TABLED_STEPS = 512
IN_ORDER = np.arange(LONGEST_STRETCH)
NO_TERMS, NO_TRACE, NO_HISTORY = np.empty(0), np.empty((0, 0)), np.empty((0, 0, 0))


@cache
def _kalman() -> Any:
    from kernelgap.solvers import kalman  # numba loads only in runs that use it

    return kalman


def _flat(tensor: Tensor, batch: tuple[int, ...], dims: int) -> Array:
    """With one leading axis for the whole batch. Nothing is copied along an axis that is broadcast."""
    own = tensor.shape[tensor.ndim - dims :]
    array = tensor.detach().contiguous().numpy()
    whole = array.size == math.prod(batch) * own.numel()
    return (array if whole else np.broadcast_to(array, (*batch, *own))).reshape(-1, *own)


def _own(array: Array) -> Array:
    """numba would compile again for a view that is read-only."""
    return array if array.flags.carray else array.copy()


class Line:
    """Sorted inputs, cut into stretches short enough that a stretch's transitions and states stay in cache."""

    distinct: Array
    at: Array | None

    def __init__(self, x: Tensor) -> None:
        self.x = x
        self.steps = np.diff(x[:, 0].numpy(), prepend=x[0, 0].item())
        # On a grid the transition is computed once for each distinct step.
        few = len(np.unique(self.steps[: 4 * MOST_TABLED_STEPS])) <= min(MOST_TABLED_STEPS, len(x) // 2)
        self.distinct, self.at = np.unique(self.steps, return_inverse=True) if few else (self.steps, None)
        if len(self.distinct) > 8 * MOST_TABLED_STEPS:
            self.at = None

    def stretches(self, form: Form) -> list[slice]:
        length = max(64, min(STRETCH_NUMBERS // form.size**2, LONGEST_STRETCH))
        return [slice(start, start + length) for start in range(0, len(self.x), length)]

    def tables(self, form: Form, stretches: list[slice]) -> Iterator[tuple[slice, Tensor, Array, Array]]:
        """For each stretch: the transitions (..., E, U), each row's place among them, and the rows' loadings."""
        shared = None if self.at is None else form.transition(torch.from_numpy(self.distinct))
        for rows in stretches:
            loading = np.ones((1, form.size)) if form.loading is None else form.loading(self.x[rows]).numpy()
            if shared is None or self.at is None:
                steps = self.steps[rows]
                yield rows, form.transition(torch.from_numpy(steps)), IN_ORDER[: len(steps)], _own(loading)
            else:
                yield rows, shared, self.at[rows], _own(loading)


class Filter:
    """One form, noise and targets on one line, with their batch flattened."""

    def __init__(self, line: Line, form: Form, values: Values, noise: Tensor, targets: Tensor) -> None:
        self.line, self.form, self.stretches = line, form, line.stretches(form)
        self.batch = np.broadcast_shapes(
            *(tensor.shape[:-1] for tensor in (noise, *values.values())), targets.shape[:-2]
        )
        self.v, self.noise = _flat(form.v, self.batch, 1), _flat(noise, self.batch, 1)
        self.y = _flat(targets, self.batch, 2)
        u, columns = form.u, np.zeros(targets.shape[-1])
        small = form.size <= _kalman().SMALL_STATE and len(columns) == 2
        self.system = *((tuple(u), tuple(columns)) if small else (u, columns)), np.ascontiguousarray(form.pattern)
        self.count, self.size, self.width = len(self.v), form.size, targets.shape[-1]
        self.before: list[Array] = []  # the states before each stretch
        self.kept: tuple[Any, ...] = ()

    def zero_states(self) -> Array:
        """For each setting, a J x J matrix above a vector for each target."""
        return np.zeros((self.count, self.size + self.width, self.size))

    def step(self, b: int, stretch: tuple[slice, Array, Array, Array], *outputs: Any) -> None:
        rows, table, at, loading = stretch
        noise = self.noise[b, rows] if self.noise.shape[1] > 1 else self.noise[b]
        given = (_own(self.v[b]), _own(table[b]), at, loading, _own(noise), _own(self.y[b, rows]))
        _kalman().forward(*self.system, *given, *outputs)

    def _records(self, count: int) -> tuple[Array, Array]:
        """Room for the traces and histories of one stretch, for so many settings."""
        rows = min(len(self.line.x), self.stretches[0].stop)
        shapes = (self.size + 1 + self.width,), (self.size + self.width, self.size)
        return np.empty((count, rows, *shapes[0])), np.empty((count, rows, *shapes[1]))

    def terms(self, for_gradients: bool = False) -> tuple[Tensor, Tensor]:
        """The log determinant and the quadratic forms. A small job keeps all that its gradient will need."""
        terms, states = np.zeros((self.count, 1 + self.width**2)), self.zero_states()
        keeps = for_gradients and len(self.stretches) == 1 and self.size <= _kalman().SMALL_STATE
        traces, histories = self._records(self.count) if keeps else ([NO_TRACE] * self.count, [NO_HISTORY] * self.count)
        for rows, table, at, loading in self.line.tables(self.form, self.stretches):
            self.before.append(states.copy())
            stretch = rows, _flat(table, self.batch, 2), at, loading
            for b in range(self.count):
                self.step(b, stretch, states[b], terms[b], traces[b], histories[b], False)
        if keeps:
            self.kept = (rows, table, at, loading), traces, histories
        shaped = terms.reshape(*self.batch, -1)
        return torch.from_numpy(shaped[..., 0]), torch.from_numpy(shaped[..., 1:].reshape(*self.batch, self.width, -1))

    def gradients(self, by_logdet: Array, by_quad: Array) -> Array:
        """Send each stretch's gradient back through the form, filtering it again if need be. Return the rows'."""
        by_states, by_v = self.zero_states(), np.zeros((self.count, self.size))
        by_rows = np.empty((self.count, len(self.line.x), 1 + self.width))
        tables = [self.kept[0]] if self.kept else self.line.tables(self.form, self.stretches[::-1])
        traces, histories = self.kept[1:] if self.kept else self._records(1)
        for (rows, table, at, loading), states in zip(tables, self.before[::-1], strict=True):
            flat = _flat(table, self.batch, 2)
            by_table = np.zeros(flat.shape)
            for b in range(self.count):
                records = traces[b % len(traces)][: len(at)], histories[b % len(traces)][: len(at)]
                if not self.kept:
                    self.step(b, (rows, flat, at, loading), states[b].copy(), NO_TERMS, *records, False)
                upstream = (by_logdet[b], by_quad[b], by_states[b, : self.size], by_states[b, self.size :])
                results = (by_v[b], by_table[b], by_rows[b, rows])
                _kalman().backward(*self.system, _own(flat[b]), at, loading, *records, *upstream, *results)
            self._send(table, by_table)
        self._send(self.form.v, by_v)
        return by_rows

    def _send(self, tensor: Tensor, gradient: Array) -> None:
        if tensor.requires_grad:
            shaped = torch.from_numpy(gradient).view(*self.batch, *gradient.shape[1:])
            tensor.backward(shaped.sum_to_size(tensor.shape), retain_graph=True)

    def traces(self, generate: bool = False) -> Array:
        traces = np.empty((self.count, len(self.line.x), self.size + 1 + self.width))
        states = self.zero_states()
        for rows, table, at, loading in self.line.tables(self.form, self.stretches):
            stretch = rows, _flat(table, self.batch, 2), at, loading
            for b in range(self.count):
                self.step(b, stretch, states[b], NO_TERMS, traces[b, rows], NO_HISTORY, generate)
        return traces

    def smoothed(self) -> Tensor:
        """(..., N, 1 + C), as `kalman.smooth` gives it."""
        traces, later = self.traces(), self.zero_states()
        out = np.empty((self.count, len(self.line.x), 1 + self.width))
        for rows, table, at, loading in self.line.tables(self.form, self.stretches[::-1]):
            flat = _flat(table, self.batch, 2)
            for b in range(self.count):
                results = (later[b, : self.size], later[b, self.size :], out[b, rows])
                _kalman().smooth(*self.system, _own(flat[b]), at, loading, traces[b, rows], *results)
        return torch.from_numpy(out).view(*self.batch, *out.shape[1:])


class _Adjoint(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, solver: StateSpace, names: list[str], noise: Tensor, targets: Tensor, *tensors: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.leaves = [tensor.detach().requires_grad_(tensor.requires_grad) for tensor in tensors]
        with torch.enable_grad():
            values = dict(zip(names, ctx.leaves, strict=True))
            ctx.run = Filter(solver.line, solver.form(values), values, noise, targets)
            return ctx.run.terms(for_gradients=True)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        run, by_quad = ctx.run, grads[1] + grads[1].mT
        with torch.enable_grad():
            by_rows = run.gradients(_flat(grads[0], run.batch, 0), _flat(by_quad, run.batch, 2).copy())
        shaped = torch.from_numpy(by_rows).view(*run.batch, *by_rows.shape[1:])
        by_targets = shaped[..., 1:] if ctx.needs_input_grad[3] else None
        return None, None, shaped[..., 0], by_targets, *(leaf.grad for leaf in ctx.leaves)


def _size(series: Series) -> int:
    return series.form.size if series.form else 0


def _row_seconds(series: Series) -> float:
    return 1e-7 + 4e-9 * _size(series) ** 2


class StateSpace(Solver):
    name = "state_space"

    @staticmethod
    def applies(series: Series) -> bool:
        return series.form is not None

    @staticmethod
    def seconds(series: Series) -> float:
        return StateSpace.fixed_seconds(series) + len(series.x) * _row_seconds(series)

    @staticmethod
    def fixed_seconds(series: Series) -> float:
        return 6e-4 + LOADING_SECONDS / series.tasks**2

    @staticmethod
    def pilot_rows(series: Series) -> int:
        return int(np.clip(5e-3 / _row_seconds(series), 1000, 10_000))

    @staticmethod
    def limit(series: Series) -> int:
        return 10**7

    @staticmethod
    def memory(series: Series) -> int:
        return 8 * len(series.x) * (40 + 2 * _size(series))

    @staticmethod
    def is_exact(series: Series) -> bool:
        return series.form is not None and series.form.exact

    @cached_property
    def footprint(self) -> int:
        return len(self.x) * self.form(self.kernel.starts()).size

    @cached_property
    def line(self) -> Line:
        return Line(self.x)

    @cached_property
    def _names(self) -> list[str]:
        return list(self.kernel.hyperparameters)

    def form(self, values: Values, kernel: Kernel | None = None) -> Form:
        form = form_of(kernel or self.kernel, values)
        assert form is not None
        return form

    def terms(self, values: Values, noise: Tensor, targets: Tensor) -> Terms:
        tensors = [values[name] for name in self._names]
        if not any(tensor.requires_grad for tensor in (noise, targets, *tensors)):
            return Terms(*Filter(self.line, self.form(values), values, noise, targets).terms())
        return Terms(*_Adjoint.apply(self, self._names, noise, targets, *tensors))

    def _states_of(self, term: str | None, values: Values) -> Tensor:
        """Ones at the states that belong to a term of the sum."""
        parts = self.kernel.parts.items() if term else ()
        sizes = {name: self.form(self.kernel.values_of(name, values), part).size for name, part in parts}
        return torch.cat([torch.full([size], float(name == term)) for name, size in sizes.items()] or [torch.ones(1)])

    def conditional(self, values: Values, noise: Tensor, targets: Tensor, term: str | None = None) -> Conditional:
        whole, states = self.form(values), self._states_of(term, values)
        noise = noise.expand(*noise.shape[:-1], len(self.x))

        def loading(marked: Tensor) -> Tensor:
            return whole.loadings(marked[:, :-1]) * torch.where(marked[:, -1:] > 0, states, 1.0)

        def moments(x: Tensor) -> tuple[Tensor, Tensor]:
            """The new inputs join the line as rows that are not observed. A last column marks them."""
            pad = torch.nn.functional.pad
            marked = torch.cat([pad(self.x, (0, 1)), pad(x, (0, 1), value=1.0)])
            order = torch.from_numpy(np.argsort(marked[:, 0].numpy(), kind="stable"))
            form = whole if term is None and whole.loading is None else replace(whole, loading=loading)
            noises, y = (
                pad(noise, (0, len(x)), value=np.inf)[..., order],
                pad(targets, (0, 0, 0, len(x)))[..., order, :],
            )
            places = torch.empty_like(order).index_copy_(0, order, torch.arange(len(order)))[len(self.x) :]
            out = Filter(Line(marked[order]), form, values, noises, y).smoothed()[..., places, :]
            return out[..., 1:], out[..., 0]

        return moments

    def draw(self, values: Values, noise: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        run = Filter(self.line, self.form(values), values, noise, self._normal(rng, len(self.x), count))
        return torch.from_numpy(run.traces(generate=True)[0, :, -count:])
