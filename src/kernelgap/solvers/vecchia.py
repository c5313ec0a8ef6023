"""Vecchia's approximation: each row is conditioned on its nearest earlier rows, in place of all of them.

For a row's set, with the row itself last, let w = (-K^-1 k, 1). Its conditional variance is d = w' K w, and its
innovation e = w' Y. The log determinant is the sum of log d, and the quadratic form that of e e' / d.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels import FeatureKernel, Kernel
from kernelgap.observations import Array
from kernelgap.solvers.base import (
    CACHE_SIZE,
    LOADING_SECONDS,
    NEIGHBOURS,
    Conditional,
    Series,
    Solver,
    Terms,
    in_blocks,
)
from kernelgap.solvers.neighbours import ROWS_AT_ONCE, Neighbours

ABSENT = 1e100  # the noise of the padding in a set, which gives it no weight


@cache
def _local() -> Any:
    from kernelgap.solvers import local  # numba loads only in runs that use it

    return local


def _flat(tensor: Tensor, batch: tuple[int, ...], dims: int) -> Array:
    own = tensor.shape[tensor.ndim - dims :]
    return tensor.detach().expand(*batch, *own).flatten(0, len(batch) - 1).contiguous().numpy()


def _in_parallel[T](work: Callable[[slice], T], sets: Array) -> Iterator[T]:
    """In blocks that stay in cache, a thread to each. The results come in order, so sums do not depend on timing."""
    step = max(16, 2 * CACHE_SIZE // sets.shape[1] ** 2 // 16 * 16)
    blocks, threads = [slice(start, start + step) for start in range(0, len(sets), step)], torch.get_num_threads()
    with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        for start in range(0, len(blocks), 256):  # which bounds the results that wait
            yield from pool.map(work, blocks[start : start + 256])
    torch.set_num_threads(threads)


def _grams(kernel: Kernel, values: Values, x: Tensor) -> tuple[Tensor, Tensor]:
    """The pairs (..., R, P) and diagonals (..., R, S) of sets of inputs (R, S, D)."""
    rows, size, dims = x.shape
    diagonal = kernel.diagonal(x.flatten(0, 1), values).unflatten(-1, (rows, size))
    if kernel.stationary:
        lags = torch.from_numpy(_local().pair_lags(x.numpy())).view(dims, -1).T
        return kernel.at_lags(lags)(values)[..., 0, :].unflatten(-1, (rows, -1)), diagonal
    i, j = torch.tril_indices(size, size, -1)
    return kernel.between(x, x)({name: value[..., None, :] for name, value in values.items()})[..., i, j], diagonal


@dataclass(frozen=True)
class _Solved:
    weights: Tensor  # (..., R, S): w
    variance: Tensor  # (..., R): d
    columns: Tensor  # (..., R, S - 1, C): K^-1 times the columns that were given

    @staticmethod
    def of(pairs: Tensor, diagonal: Tensor, columns: Tensor | None = None) -> _Solved:
        size = diagonal.shape[-1] - 1
        columns = torch.empty(size, 0, dtype=pairs.dtype) if columns is None else columns
        batch = np.broadcast_shapes(pairs.shape[:-1], diagonal.shape[:-1], columns.shape[:-2])
        flat = _flat(pairs, batch, 1), _flat(diagonal, batch, 1), _flat(columns, batch, 2)
        solved = torch.from_numpy(_local().solve_sets(*flat)).unflatten(0, batch)
        variance = diagonal[..., -1] - (solved[..., 0] * pairs[..., -size:]).sum(-1)
        return _Solved(torch.nn.functional.pad(-solved[..., 0], (0, 1), value=1.0), variance.detach(), solved[..., 1:])

    def innovations(self, y: Tensor) -> Tensor:
        """(..., R, C), for the sets' targets (..., R, S, C)."""
        return (self.weights[..., None] * y).sum(-2)


def _noise_of(sets: Tensor, noise: Tensor) -> Tensor:
    return torch.where(sets < 0, ABSENT, noise[..., sets] if noise.shape[-1] > 1 else noise[..., None])


class _Adjoint(torch.autograd.Function):
    """Nothing is kept of a block. The gradient in its Gram matrix has rank two, and comes from solving it again."""

    @staticmethod
    def forward(
        ctx: Any, solver: Vecchia, names: list[str], noise: Tensor, targets: Tensor, *tensors: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.solver, ctx.names = solver, names
        ctx.save_for_backward(noise, targets, *tensors)
        values = {name: tensor.detach() for name, tensor in zip(names, tensors, strict=True)}

        def terms(block: slice) -> tuple[Tensor, Tensor]:
            solved = solver.solved(block, values, noise.detach())
            innovations = solved.innovations(targets.detach()[..., solver.sets_at(block), :])
            return solved.variance.log().sum(-1), innovations.mT @ (innovations / solved.variance[..., None])

        logdets, quads = zip(*_in_parallel(terms, solver.sets), strict=True)
        logdet = torch.stack(logdets).sum(0)
        return logdet, torch.where(logdet.isnan()[..., None, None], torch.nan, torch.stack(quads).sum(0))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        noise, targets, *tensors = (tensor.detach() for tensor in ctx.saved_tensors)
        solver, by_logdet, by_quad = ctx.solver, grads[0][..., None], grads[1] + grads[1].mT
        leaves = [tensor.requires_grad_() for tensor in tensors]

        def gradients(block: slice) -> tuple[Tensor, Tensor, Tensor, tuple[Tensor, ...]]:
            sets = solver.sets_at(block)
            pairs, diagonal = _grams(solver.kernel, dict(zip(ctx.names, leaves, strict=True)), solver.x[sets])
            y = targets[..., sets, :]
            solved = _Solved.of(pairs.detach(), diagonal.detach() + _noise_of(sets, noise), y[..., :-1, :])
            w, d, e = solved.weights, solved.variance, solved.innovations(y)
            by_e = e @ by_quad / d[..., None]
            by_d = (by_logdet - (by_e * e).sum(-1) / 2) / d
            g = by_d[..., None] * w - torch.nn.functional.pad((solved.columns * by_e[..., None, :]).sum(-1), (0, 1))
            batch = g.shape[:-1]
            by_pairs = torch.from_numpy(_local().pair_products(_flat(w, batch, 1), _flat(g, batch, 1)))
            upstream = by_pairs.unflatten(0, batch).sum_to_size(pairs.shape), (w * g).sum_to_size(diagonal.shape)
            by_values = torch.autograd.grad((pairs, diagonal), leaves, upstream, materialize_grads=True)
            return sets.flatten() % len(solver.x), (w * g).flatten(-2), w[..., None] * by_e[..., None, :], by_values

        by_noise = noise.new_zeros(*by_logdet.shape[:-1], len(solver.x))
        by_targets = noise.new_zeros(*by_noise.shape, targets.shape[-1]) if ctx.needs_input_grad[3] else None
        by_leaves = [torch.zeros_like(leaf) for leaf in leaves]
        for rows, of_noise, of_targets, of_values in _in_parallel(gradients, solver.sets):
            by_noise.index_add_(-1, rows, of_noise)
            if by_targets is not None:
                by_targets.index_add_(-2, rows, of_targets.flatten(-3, -2))
            for total, gradient in zip(by_leaves, of_values, strict=True):
                total += gradient
        return None, None, by_noise, by_targets, *by_leaves


class Vecchia(Solver):
    """Near rows are found at the `guide`, one setting that stays as it is, so that the likelihood is smooth."""

    name = "vecchia"
    least_gain = 5.0

    def __init__(self, kernel: Kernel, x: Tensor, count: int = NEIGHBOURS, guide: Values | None = None) -> None:
        super().__init__(kernel, x)
        self.count, self.guide = count, guide or kernel.starts()
        # Terms whose coordinates differ only in scale have the same neighbours.
        shapes = [(space - space[0]) / (space - space[0]).norm() for space in kernel.coordinates(x, self.guide)]
        self.distinct = [
            place
            for place, shape in enumerate(shapes)
            if not any(other.shape == shape.shape and torch.allclose(other, shape) for other in shapes[:place])
        ]

    @classmethod
    def of(cls, series: Series) -> Vecchia:
        return cls(series.kernel, torch.tensor(series.x), series.neighbours, series.guide)

    @staticmethod
    def applies(series: Series) -> bool:
        return series.device.type == "cpu" and not isinstance(series.kernel, FeatureKernel)

    @staticmethod
    def seconds(series: Series) -> float:
        count = min(series.neighbours, len(series.x))
        each_row = (0.5 if series.kernel.stationary else 1.0) * series.entry_seconds * count**2 + 1e-10 * count**3
        return Vecchia.fixed_seconds(series) + len(series.x) * each_row

    @staticmethod
    def fixed_seconds(series: Series) -> float:
        return 2e-3 + LOADING_SECONDS

    @classmethod
    def predicting_seconds(cls, series: Series) -> float:
        return 3 * cls.seconds(series)

    @staticmethod
    def limit(series: Series) -> int:
        return 2 * 10**6

    @staticmethod
    def memory(series: Series) -> int:
        return len(series.x) * (12 * series.neighbours + 100 * series.x.shape[1] + 200)

    @staticmethod
    def is_exact(series: Series) -> bool:
        return series.neighbours >= len(series.x)

    @property
    def footprint(self) -> int:
        return len(self.x) * min(self.count, len(self.x)) ** 2

    def _spaces(self, x: Tensor) -> list[Array]:
        spaces = self.kernel.coordinates(x, self.guide)
        return [spaces[place].numpy() for place in self.distinct]

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.x.numpy(), self._spaces(self.x), self.count)

    @cached_property
    def sets(self) -> Array:
        """(N, count + 1), each with its own row last."""
        return np.hstack([self.neighbours.earlier(), np.arange(len(self.x), dtype=np.int32)[:, None]])

    def sets_at(self, block: slice) -> Tensor:
        return torch.from_numpy(self.sets[block]).long()

    def solved(self, block: slice, values: Values, noise: Tensor) -> _Solved:
        pairs, diagonal = _grams(self.kernel, values, self.x[sets := self.sets_at(block)])
        return _Solved.of(pairs, diagonal + _noise_of(sets, noise))

    def terms(self, values: Values, noise: Tensor, targets: Tensor) -> Terms:
        names = list(self.kernel.hyperparameters)
        return Terms(*_Adjoint.apply(self, names, noise, targets, *(values[name] for name in names)))

    def conditional(self, values: Values, noise: Tensor, targets: Tensor, term: str | None = None) -> Conditional:
        """Each new row is predicted from training rows alone, so its variance is that of a true conditional."""
        values = {name: value.detach() for name, value in values.items()}
        noise, targets = noise.detach(), targets.detach()

        def predicted(x: Tensor, sets: Tensor) -> tuple[Tensor, Tensor]:
            inputs = torch.cat([self.x[sets], x[:, None]], 1)
            pairs, diagonal = _grams(self.kernel, values, inputs)
            if term is not None:
                own = _grams(self.kernel.parts[term], self.kernel.values_of(term, values), inputs)
                pairs[..., -sets.shape[1] :] = own[0][..., -sets.shape[1] :]
                diagonal = torch.cat([diagonal[..., :-1], own[1][..., -1:].expand_as(diagonal[..., -1:])], -1)
            solved = _Solved.of(pairs, diagonal + torch.nn.functional.pad(_noise_of(sets, noise), (0, 1)))
            return -(solved.weights[..., :-1, None] * targets[..., sets, :]).sum(-2), solved.variance

        def moments(x: Tensor) -> tuple[Tensor, Tensor]:
            sets = self.neighbours.around(self._spaces(x))
            blocks = _in_parallel(lambda block: predicted(x[block], torch.from_numpy(sets[block]).long()), sets)
            means, variances = zip(*blocks, strict=True)
            return torch.cat(means, -2), torch.cat(variances, -1)

        return in_blocks(moments, ROWS_AT_ONCE)

    def draw(self, values: Values, noise: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        """The weights are a sparse triangular matrix, in the neighbours' order, that turns draws into innovations."""
        from scipy import sparse

        solved = list(_in_parallel(lambda block: self.solved(block, values, noise), self.sets))
        order, rows = self.neighbours.order, len(self.x)
        weights = torch.cat([block.weights for block in solved], -2).reshape(rows, -1).numpy()[order]
        std = torch.cat([block.variance for block in solved], -1).reshape(rows, 1).clamp_min(0).sqrt()[order]
        place, present = np.argsort(order), self.sets[order] >= 0
        ends = np.r_[0, present.sum(1).cumsum()]
        matrix = sparse.csr_array((weights[present], place[self.sets[order][present]], ends), (rows, rows))
        innovations = (std * self._normal(rng, rows, count)).numpy()
        return torch.from_numpy(sparse.linalg.spsolve_triangular(matrix, innovations, unit_diagonal=True)[place])
