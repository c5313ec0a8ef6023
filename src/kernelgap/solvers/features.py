"""Kernels with F fixed features: O(N F^2) once, then O(F^3) a likelihood.

With Phi = Q R, the data split into F projections on Q, whose Gram matrix is R S R', and a remainder
that is pure noise. Unlike the Woodbury identity this needs no inverse of S, and subtracts nothing large.
"""

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels import FeatureKernel
from kernelgap.solvers.base import Conditional, Series, Solver, Terms, in_blocks
from kernelgap.solvers.dense import Cholesky, factor, factorising_seconds, whiten

ROWS_AT_ONCE = 2048
MAX_CELLS = 3 * 10**8


class Features(Solver):
    kernel: FeatureKernel
    name = "features"

    def __init__(self, kernel: FeatureKernel, x: Tensor) -> None:
        super().__init__(kernel, x)
        self.q, self.r = torch.linalg.qr(kernel.features(x))
        self.gram = kernel.between_features(self.r, self.r)
        self._last_split: tuple[Tensor, ...] = (x,)

    @staticmethod
    def applies(series: Series) -> bool:
        return series.features > 0

    @staticmethod
    def seconds(series: Series) -> float:
        count = series.features
        return factorising_seconds(count) + 1e-10 * count**2 * (count if series.even_noise else len(series.x))

    @staticmethod
    def pilot_rows(series: Series) -> int:
        return len(series.x)  # a likelihood costs the same at any size

    @staticmethod
    def limit(series: Series) -> int:
        return MAX_CELLS // series.features

    @staticmethod
    def memory(series: Series) -> int:
        return 32 * len(series.x) * series.features

    @property
    def footprint(self) -> int:
        return self.r.shape[1] ** 2

    def _split(self, targets: Tensor) -> tuple[Tensor, ...]:
        """The projections, the remainder and its squares. A fit asks again and again with the same targets."""
        if targets is not self._last_split[0]:
            projected = self.q.T @ targets
            remainder = targets - self.q @ projected
            self._last_split = targets, projected, remainder, remainder.mT @ remainder
        return self._last_split[1:]

    def _reduce(self, values: Values, noise: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor, Terms]:
        """The Gram matrix, noise and targets of the F projections, and the terms of the remainder."""
        projected, remainder, squares = self._split(targets)
        if noise.shape[-1] == 1:
            rest = Terms((len(self.x) - len(self.r)) * noise[..., 0].log(), squares / noise[..., None])
            return self.gram(values), noise, projected, rest
        noise = noise[..., None]
        root = torch.linalg.cholesky_ex(self.q.T @ (self.q / noise))[0]
        covariance = torch.cholesky_inverse(root)
        overlap = self.q.T @ (remainder / noise)
        shift = covariance @ overlap
        rest = Terms(
            noise.log().sum((-2, -1)) + 2 * root.diagonal(dim1=-2, dim2=-1).log().sum(-1),
            remainder.mT @ (remainder / noise) - overlap.mT @ shift,
        )
        return self.gram(values) + covariance, noise.new_zeros(1), projected + shift, rest

    def terms(self, values: Values, noise: Tensor, targets: Tensor) -> Terms:
        *reduced, rest = self._reduce(values, noise, targets)
        logdet, quad = Cholesky.apply(*reduced)
        return Terms(logdet + rest.logdet, quad + rest.quad)

    def conditional(self, values: Values, noise: Tensor, targets: Tensor, term: str | None = None) -> Conditional:
        gram, noise, targets, _ = self._reduce(values, noise, targets)
        lower = factor(gram, noise)
        white = whiten(lower, targets)
        identity = torch.eye(self.r.shape[1], dtype=self.r.dtype, device=self.r.device)
        projected = whiten(lower, self.kernel.between_features(self.r, identity)(values))
        mean = projected.mT @ white
        covariance = self.kernel.between_features(identity, identity)(values) - projected.mT @ projected

        def moments(x: Tensor) -> tuple[Tensor, Tensor]:
            phi = self.kernel.features(x)
            return phi @ mean, ((phi @ covariance) * phi).sum(-1)

        return in_blocks(moments, ROWS_AT_ONCE)

    def draw(self, values: Values, noise: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        spectrum, basis = torch.linalg.eigh(self.gram(values).reshape(len(self.r), -1))
        signal = self.q @ ((basis * spectrum.clamp_min(0).sqrt()) @ self._normal(rng, len(self.r), count))
        return signal + noise.reshape(-1, 1).sqrt() * self._normal(rng, len(self.x), count)
