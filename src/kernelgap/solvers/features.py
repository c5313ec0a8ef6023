"""Kernels with F fixed features: O(N F^2) once, then O(F^3) a likelihood.

With Phi = Q R, the data split into F projections on Q, whose Gram matrix is R S R', and a remainder
that is pure noise. Unlike the Woodbury identity this needs no inverse of S, and subtracts nothing large.
"""

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels import FeatureKernel
from kernelgap.solvers.base import Conditional, Solver, Terms, in_blocks
from kernelgap.solvers.dense import Cholesky, factor, whiten

ROWS_AT_ONCE = 2048


class Features(Solver):
    kernel: FeatureKernel
    pilot_rows = 10**9  # a likelihood costs the same at any size

    def __init__(self, kernel: FeatureKernel, x: Tensor, row_noise: Tensor, targets: Tensor) -> None:
        super().__init__(kernel, x, row_noise, targets)
        self.q, self.r = torch.linalg.qr(kernel.features(x))
        self.projected = self.q.T @ targets
        self.remainder = targets - self.q @ self.projected
        self.remainder_squares = self.remainder.mT @ self.remainder
        self.even_noise = bool((row_noise == row_noise[0]).all())
        self.gram = kernel.between_features(self.r, self.r)

    @property
    def footprint(self) -> int:
        return self.r.shape[1] ** 2 if self.even_noise else self.q.numel()

    def _reduce(self, values: Values) -> tuple[Tensor, Tensor, Tensor, Terms]:
        """The Gram matrix, noise and targets of the F projections, and the terms of the remainder."""
        if self.even_noise:
            noise = values["noise_std"].square() + self.row_noise[0]
            rest = Terms((len(self.x) - len(self.r)) * noise[..., 0].log(), self.remainder_squares / noise[..., None])
            return self.gram(values), noise, self.projected, rest
        noise = self.noise(values)[..., None]
        root = torch.linalg.cholesky_ex(self.q.T @ (self.q / noise))[0]
        covariance = torch.cholesky_inverse(root)
        overlap = self.q.T @ (self.remainder / noise)
        shift = covariance @ overlap
        rest = Terms(
            noise.log().sum((-2, -1)) + 2 * root.diagonal(dim1=-2, dim2=-1).log().sum(-1),
            self.remainder.mT @ (self.remainder / noise) - overlap.mT @ shift,
        )
        return self.gram(values) + covariance, noise.new_zeros(1), self.projected + shift, rest

    def terms(self, values: Values) -> Terms:
        *reduced, rest = self._reduce(values)
        logdet, quad = Cholesky.apply(*reduced)
        return Terms(logdet + rest.logdet, quad + rest.quad)

    def conditional(self, values: Values) -> Conditional:
        gram, noise, targets, _ = self._reduce(values)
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

    def draw(self, values: Values, count: int, rng: np.random.Generator) -> Tensor:
        spectrum, basis = torch.linalg.eigh(self.gram(values).reshape(len(self.r), -1))
        signal = self.q @ ((basis * spectrum.clamp_min(0).sqrt()) @ self._normal(rng, len(self.r), count))
        return signal + self.noise(values).view(-1, 1).sqrt() * self._normal(rng, len(self.x), count)
