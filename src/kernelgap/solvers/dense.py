"""Cholesky factorisation: any kernel, O(N^3), and no jitter."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels.base import Gram
from kernelgap.solvers.base import CACHE_SIZE, CALL_SECONDS, Conditional, Series, Solver, Terms, in_blocks
from kernelgap.solvers.gram import cross, upper_triangle


def factor(gram: Tensor, noise: Tensor) -> Tensor:
    """The lower Cholesky factor of gram + diag(noise), from the upper triangle. NaN where there is none."""
    batch = np.broadcast_shapes(gram.shape[:-2], noise.shape[:-1])
    # LAPACK is column-major, so it factorises the transposed view in place.
    lower = gram.expand(*batch, -1, -1).clone(memory_format=torch.contiguous_format).mT
    lower.diagonal(dim1=-2, dim2=-1).add_(noise)
    failed = torch.empty(batch, dtype=torch.int32, device=gram.device)
    torch.linalg.cholesky_ex(lower, out=(lower, failed))
    if failed.any():
        lower[failed > 0] = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device) * torch.nan
    return lower


def whiten(lower: Tensor, columns: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(lower, columns, upper=False)


class Cholesky(torch.autograd.Function):
    """The terms of K = gram + diag(noise). Their gradient in K, K^-1 and -aa', is far cheaper than autograd's."""

    @staticmethod
    def forward(ctx: Any, gram: Tensor, noise: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        lower = factor(gram, noise)
        white = whiten(lower, targets)
        ctx.save_for_backward(lower, white)
        return 2 * lower.diagonal(dim1=-2, dim2=-1).log().sum(-1), white.mT @ white

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        lower, white = ctx.saved_tensors
        by_logdet, by_quad = grads
        solved = torch.linalg.solve_triangular(lower.mT, white, upper=True)
        weighted = solved @ (by_quad + by_quad.mT)
        by_gram = torch.cholesky_inverse(lower).mT.mul_(by_logdet[..., None, None])
        rows, columns = solved.shape[-2:]
        by_gram.view(-1, rows, rows).baddbmm_(
            weighted.reshape(-1, rows, columns), solved.reshape(-1, rows, columns).mT, alpha=-0.5
        )
        return by_gram, by_gram.diagonal(dim1=-2, dim2=-1), weighted if ctx.needs_input_grad[2] else None


def factorising_seconds(size: int, entry_seconds: float = 2e-8) -> float:
    return CALL_SECONDS + entry_seconds * size**2 + 2.5e-11 * size**3


class Dense(Solver):
    name = "dense"

    @staticmethod
    def applies(series: Series) -> bool:
        return True

    @staticmethod
    def seconds(series: Series) -> float:
        return factorising_seconds(
            len(series.x), 1e-10 * series.features + (2e-8 if series.features else series.entry_seconds)
        )

    @staticmethod
    def limit(series: Series) -> int:
        return 20_000

    @staticmethod
    def memory(series: Series) -> int:
        return 32 * len(series.x) ** 2

    @property
    def footprint(self) -> int:
        return len(self.x) ** 2

    @cached_property
    def gram(self) -> Gram:
        return upper_triangle(self.kernel, self.x)

    def terms(self, values: Values, noise: Tensor, targets: Tensor) -> Terms:
        return Terms(*Cholesky.apply(self.gram(values), noise, targets))

    def conditional(self, values: Values, noise: Tensor, targets: Tensor, term: str | None = None) -> Conditional:
        lower = factor(self.gram(values), noise)
        white = whiten(lower, targets)
        kernel = self.kernel if term is None else self.kernel.parts[term]
        own = values if term is None else self.kernel.values_of(term, values)

        def moments(x: Tensor) -> tuple[Tensor, Tensor]:
            projected = whiten(lower, cross(kernel, x, self.x)(own).mT)
            return projected.mT @ white, kernel.diagonal(x, own) - projected.square_().sum(-2)

        return in_blocks(moments, max(512, CACHE_SIZE // lower[..., 0].numel()))

    def draw(self, values: Values, noise: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        gram, noise = self.gram(values).reshape(len(self.x), -1), noise.reshape(-1).expand(len(self.x))
        root = factor(gram, noise)
        if root.isnan().any():  # without noise, rows at one input are one variable, and their Gram matrix is singular
            spectrum, basis = torch.linalg.eigh(gram + noise.diag(), UPLO="U")
            root = basis * spectrum.clamp_min(0).sqrt()
        return root @ self._normal(rng, len(self.x), count)
