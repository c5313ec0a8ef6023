"""The DCTGP of Coker and Doshi-Velez, made continuous in x and linear in the number of rows."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kernelgap.errors import KernelgapError, SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values
from kernelgap.kernels import FeatureKernel, Kernel
from kernelgap.kernels.base import Gram
from kernelgap.models.gp import GP, refuse_latent
from kernelgap.observations import Scales
from kernelgap.solvers.gram import cross

DEFAULT_NODES = (200, 300)  # the least keeps the paper's density of nodes on three spans
MAX_NODES = 5000
TAU_STARTS = (0.0, -1.0, -2.0, 0.5, -0.5, -1.5, 1.0, -3.0)  # the likelihood has several modes in (tau, lengthscale)


@dataclass(frozen=True)
class DCT(GP):
    """A base GP on a grid, with cosine j of its DCT-II multiplied by j^-tau: the Gram matrix is A K A'.

    Args:
        tau: Above 0 is smoother.
        nodes: Of the grid. None is 200 to 300, by the number of rows.
        horizon: How far the grid reaches past the data, in units of x. None is one training span.
        snap: Whether inputs move to the nearest node, as in the paper. The other arguments are those of `GP`.

    >>> kg.fit(data, RBF(), DCT(tau=-1.0, nodes=40, df=5.0)).hyperparameters["tau"]
    -1.0
    """

    tau: Setting = None
    nodes: int | None = None
    horizon: float | None = None
    snap: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nodes is not None and not 2 <= self.nodes <= MAX_NODES:
            raise SettingError(f"nodes must be between 2 and {MAX_NODES}, not {self.nodes}")
        if self.horizon is not None and not 0 <= self.horizon < math.inf:
            raise SettingError(f"horizon must be zero or more, not {self.horizon}")

    def transform(self, kernel: Kernel, seed: int) -> Kernel:
        refuse_latent(kernel, "dct")
        return Filtered(kernel, self)


class Filtered(FeatureKernel):
    horizon_key = "model.horizon"
    grid: Tensor  # (nodes, 1)

    def __init__(self, base: Kernel, model: DCT) -> None:
        self.model = model
        super().__init__(base=base, tau=model.tau)

    def prefix(self, part: str) -> str:
        return ""

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        if scales.dims > 1:
            raise KernelgapError(
                f"model=dct works on a grid in one input, and this data has {scales.dims}. Use model=gp kernel=matern"
            )
        lower, upper = scales.covered(self.model.horizon)
        nodes = self.model.nodes or int(np.clip(len(scales.train), *DEFAULT_NODES))
        self.register_buffer("covered", torch.tensor(np.stack([lower, upper])))
        self.register_buffer("grid", torch.tensor(np.linspace(lower, upper, nodes)))
        return {"tau": Hyperparameter.normal(np.array(TAU_STARTS)[:, None], 0.0, 2.0, limit=6)}

    @property
    def feature_count(self) -> int:
        return len(self.grid)

    def features(self, x: Tensor) -> Tensor:
        """The rows of the orthonormal DCT-II, as functions of x."""
        nodes = len(self.grid)
        position = (x - self.covered[0]) / (self.covered[1] - self.covered[0]) * (nodes - 1)
        j = torch.arange(nodes, dtype=x.dtype, device=x.device)
        angles = ((position.round() if self.model.snap else position) + 0.5) * (math.pi / nodes * j)
        return angles.cos_().mul_(((1 + j.sign()) / nodes).sqrt())

    def between_features(self, phi1: Tensor, phi2: Tensor) -> Gram:
        transform, on_grid = self.features(self.grid).T, cross(self.parts["base"], self.grid, self.grid)
        j = torch.arange(1, len(self.grid) + 1, dtype=phi1.dtype, device=phi1.device)

        def gram(values: Values) -> Tensor:
            gain = j ** -values["tau"][..., None]
            a1 = (phi1 * gain) @ transform
            a2 = a1 if phi2 is phi1 else (phi2 * gain) @ transform
            return a1 @ on_grid(values) @ a2.mT

        return gram
