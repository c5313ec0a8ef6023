"""A Bayesian neural network whose output layer is integrated out."""

import numpy as np
import torch
from torch import Tensor

from kernelgap.methods.networks.base import Standard
from kernelgap.methods.networks.layers import Layers

# The log-normal priors, in standard units: the spread of each logarithm, and the noise's median.
LENGTHSCALE_SPREAD, OUTPUT_SPREAD, NOISE_SPREAD, TYPICAL_NOISE = 1.5, 2.0, 1.5, 0.15
LEVEL_STD = 10.0


class Model:
    """A state z (B, size) is standard normal under the prior. Its first `scales` entries stand for the noise, the
    output's scale and the lengthscales, and the rest are the hidden layers' weights.
    """

    def __init__(self, data: Standard, layers: Layers, lengthscale: float | None, variance: float | None) -> None:
        self.data, self.layers, self.lengthscale, self.variance = data, layers, lengthscale, variance
        inputs = layers.inputs
        self.scales = 2 + inputs
        self.size = self.scales + sum(self.layers.sizes)
        spreads = data.features.spread[~data.features.labelled]
        self.units = torch.tensor(
            np.pad(spreads, (0, inputs - len(spreads)), constant_values=lengthscale or 1.0)
        )  # labels stay

    def noise(self, z: Tensor) -> Tensor:
        """The variance that is inferred, beside the known one."""
        if self.data.noise_std is not None:
            return torch.zeros_like(z[:, :1])
        return (TYPICAL_NOISE * (NOISE_SPREAD * z[:, :1]).exp()).square()

    def lengthscales(self, z: Tensor) -> Tensor:
        if self.lengthscale is not None:
            return (self.lengthscale / self.units).expand(len(z), -1)
        return self.layers.inputs**0.5 * (LENGTHSCALE_SPREAD * z[:, 2 : self.scales]).exp()

    def output_std(self, z: Tensor) -> Tensor:
        if self.variance is not None:
            return torch.full_like(z[:, 1], self.variance**0.5 / self.data.features.unit.mean())
        return (OUTPUT_SPREAD * z[:, 1]).exp()

    def basis(self, z: Tensor, x: Tensor) -> Tensor:
        """(B, M, width + 1). The function is a sum of these with standard normal weights."""
        hidden = self.layers.features(z[:, self.scales :], x / self.lengthscales(z)[:, None])
        return torch.nn.functional.pad(self.output_std(z)[:, None, None] * hidden, (0, 1), value=LEVEL_STD)

    def whitened(self, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The training rows' basis and targets (B, N, 1) in units of the noise, and its standard deviation."""
        std = (self.data.known + self.noise(z)).sqrt()[..., None]
        return self.basis(z, self.data.x) / std, self.data.y[:, None] / std, std

    def log_likelihood(self, z: Tensor) -> Tensor:
        """On the side of the rows or of the units, whichever are fewer."""
        basis, y, std = self.whitened(z)
        by_rows = basis.shape[1] <= basis.shape[2]
        gram = basis @ basis.mT if by_rows else basis.mT @ basis
        root, failed = torch.linalg.cholesky_ex(gram + torch.eye(gram.shape[-1]))
        solved = torch.linalg.solve_triangular(root, y if by_rows else basis.mT @ y, upper=False).square().sum((1, 2))
        quad = solved if by_rows else y.square().sum((1, 2)) - solved
        height = -quad / 2 - root.diagonal(dim1=1, dim2=2).log().sum(1) - std.log().sum((1, 2))
        return height.masked_fill(failed > 0, -torch.inf)


class Output:
    """The exact posterior of the output's weights under each state."""

    def __init__(self, model: Model, z: Tensor) -> None:
        self.model, self.z = model, z
        basis, y, _ = model.whitened(z)
        left, singular, self.directions = torch.linalg.svd(basis, full_matrices=False)
        self.shrink = 1 - (1 + singular[:, None].square()).rsqrt()  # of the prior's spread, in each direction
        self.mean = ((y.mT @ left) * (singular / (1 + singular.square()))[:, None]) @ self.directions

    def mean_and_root(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The function's mean (B, M), and a root (B, M, width + 1) of its covariance."""
        basis = self.model.basis(self.z, x)
        return (basis * self.mean).sum(-1), basis - (basis @ self.directions.mT * self.shrink) @ self.directions

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, root = self.mean_and_root(x)
        return mean, root.square().sum(-1)
