"""The quickest exact way to fill a Gram matrix."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels import Kernel
from kernelgap.kernels.base import Gram
from kernelgap.observations import lattice
from kernelgap.solvers.base import CACHE_SIZE


def _strip_size(x: Tensor) -> int:
    return CACHE_SIZE * (torch.get_num_threads() if x.is_cpu else 256)


def from_lags(kernel: Kernel, x1: Tensor, x2: Tensor) -> Gram | None:
    """On an even grid, gaps or not, a stationary kernel is evaluated once for each lag."""
    if not kernel.stationary or x1.shape[1] > 1:
        return None
    grid = lattice(torch.cat([x1, x2])[:, 0].cpu().numpy(), min(len(x1) * len(x2) // 2, 20 * (len(x1) + len(x2))))
    if grid is None:
        return None
    nodes = torch.tensor(grid[1], device=x1.device)
    lags = (nodes[: len(x1), None] - nodes[len(x1) :]).abs_().flatten()
    row = kernel.at_lags(grid[0] * torch.arange(int(lags.max()) + 1, dtype=x1.dtype, device=x1.device)[:, None])

    def gram(values: Values) -> Tensor:
        table = row(values)[..., 0, :]
        return table.gather(-1, lags.expand(*table.shape[:-1], -1)).unflatten(-1, (len(x1), len(x2)))

    return gram


def cross(kernel: Kernel, x1: Tensor, x2: Tensor) -> Gram:
    if tabled := from_lags(kernel, x1, x2):
        return tabled
    rows = _strip_size(x1) // len(x2)
    if not kernel.elementwise or rows >= len(x1):
        return kernel.between(x1, x2)
    return lambda values: torch.cat([kernel.between(strip, x2)(values) for strip in x1.split(max(8, rows))], -2)


def upper_triangle(kernel: Kernel, x: Tensor) -> Gram:
    """The Gram matrix of x with itself. Entries below the diagonal may be missing."""
    if tabled := from_lags(kernel, x, x):
        return tabled
    if not kernel.elementwise or len(x) ** 2 <= _strip_size(x):
        return kernel.between(x, x)
    return lambda values: _Blocked.apply(kernel, x, list(values), *values.values())


class _Blocked(torch.autograd.Function):
    """Fills the upper triangle in strips that stay in cache, and recomputes each one for the gradient.

    That halves the work, and no kernel's intermediate arrays ever reach the size of the matrix.
    """

    @staticmethod
    def strips(x: Tensor) -> list[tuple[int, int]]:
        size = _strip_size(x)
        edges = [0]
        while edges[-1] < len(x):
            edges.append(min(len(x), edges[-1] + max(8, min(len(x) // 4, size // (len(x) - edges[-1])))))
        return list(pairwise(edges))

    @staticmethod
    def forward(ctx: Any, kernel: Kernel, x: Tensor, names: list[str], *tensors: Tensor) -> Tensor:
        ctx.kernel, ctx.x, ctx.names = kernel, x, names
        ctx.save_for_backward(*tensors)
        values = {name: tensor.detach() for name, tensor in zip(names, tensors, strict=True)}
        gram = None
        for start, stop in _Blocked.strips(x):
            strip = kernel.between(x[start:stop], x[start:])(values)
            gram = x.new_zeros(*strip.shape[:-2], len(x), len(x)) if gram is None else gram
            gram[..., start:stop, start:] = strip
        assert gram is not None
        return gram

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        """The incoming gradient is the symmetric one of the full matrix."""
        leaves = [tensor.detach().requires_grad_(tensor.requires_grad) for tensor in ctx.saved_tensors]
        values = dict(zip(ctx.names, leaves, strict=True))
        for start, stop in _Blocked.strips(ctx.x):
            weight = 2 * grads[0][..., start:stop, start:]
            weight[..., : stop - start] /= 2
            with torch.enable_grad():
                strip = ctx.kernel.between(ctx.x[start:stop], ctx.x[start:])(values)
                if strip.requires_grad:
                    (strip * weight).sum().backward()
        return None, None, None, *(leaf.grad for leaf in leaves)
