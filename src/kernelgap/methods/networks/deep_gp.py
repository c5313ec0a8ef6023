"""A deep GP on GPyTorch, by doubly stochastic variational inference (Salimbeni and Deisenroth 2017)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from kernelgap.data import Training
from kernelgap.errors import KernelgapError, SettingError, choices
from kernelgap.methods.base import section
from kernelgap.methods.networks.base import FittedNetwork, Network, Standard
from kernelgap.methods.networks.deep_gp_model import BATCH, FIRST_NOISE, TRAINING_PATHS, LayerKernel, Model, Trainer
from kernelgap.observations import Array
from kernelgap.runtime.estimate import Estimate
from kernelgap.runtime.progress import progress

PATHS = 64
MOST_INFERRED_WIDTH = 30
MOST_JOINT_ROWS, NUMBERS_AT_ONCE = 2000, 4 * 10**6


@dataclass(frozen=True)
class DeepGP(Network):
    """GPs in layers. Each hidden layer adds its GP to its input, so a deep one starts as one GP.

    A layer that is narrower than the inputs passes on their principal components.

    Args:
        depth: Layers of GPs, the last included. With 1 it is a sparse GP.
        noise_std: In units of y. None infers it.
        width: GPs in each hidden layer. None is one for each input, up to 30.
        kernel: Every layer's, in place of an activation: "rbf", "matern12", "matern32" or "matern52".
        inducing: The most inducing points of each layer.
        iterations: Steps of Adam, each after a natural gradient step on the last layer.

    >>> kg.fit(data, DeepGP(iterations=10)).draw([70.0], 3).shape
    (1, 3)
    """

    width: int | None = None
    kernel: LayerKernel = "rbf"
    inducing: int = 64
    iterations: int = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        self._within(width=(1, 64), inducing=(2, 2000), iterations=(1, 10**7))
        if self.kernel not in get_args(LayerKernel):
            raise SettingError(f"kernel={self.kernel} is unknown. {choices(str(self.kernel), get_args(LayerKernel))}")

    def width_for(self, inputs: int) -> int:
        return self.width or min(inputs, MOST_INFERRED_WIDTH)

    def numbers(self, data: Standard) -> float:
        width, inducing = self.width_for(data.x.shape[1]), min(len(data.x), self.inducing)
        return 20 * TRAINING_PATHS * self.depth * width * inducing * (inducing + BATCH)

    def estimate(self, training: Training) -> Estimate:
        rows, width = len(training.rows), self.width_for(len(training.columns.described))
        products = (1 + (self.depth - 1) * width) * min(rows, BATCH) * min(rows, self.inducing) ** 2
        return Estimate(self.iterations * (2e-3 + 3e-3 * self.depth + 2e-9 * products), ("fewer method.iterations",))

    def model(self, data: Standard, rng: np.random.Generator) -> Model:
        return Model(data, self.depth, self.width_for(data.x.shape[1]), self.kernel, self.inducing, rng)

    def train(self, data: Standard, rng: np.random.Generator) -> tuple[dict[str, Array], dict[str, float]]:
        trainer = Trainer(self.model(data, rng), data, self.iterations, rng)
        with progress("Training", self.iterations) as advance:
            for step in range(self.iterations):
                # A small noise at the start would pin the layers to their first guess.
                trainer.step(easing=FIRST_NOISE * 1e-8 ** (2 * step / self.iterations))
                advance()
        trainer.settle()
        paths = PATHS if self.depth > 1 else 1
        state = {f"model/{name}": value.numpy() for name, value in trainer.model.state_dict().items()}
        noise_variance = np.full(paths, trainer.log_noise.exp().item() if self.noise_std is None else 0.0)
        return state | {"paths": trainer.model.normals(paths, 1, rng).numpy(), "noise": noise_variance}, {}

    def restore(self, training: Training, seed: int, state: dict[str, Array]) -> FittedDeepGP:
        return FittedDeepGP(self, training, seed, state)


class FittedDeepGP(FittedNetwork):
    """Every row takes the same stored paths through the layers, so its prediction does not depend on the others."""

    method: DeepGP
    rows_at_once = 250

    @cached_property
    def _model(self) -> Model:
        model = self.method.model(self.data, np.random.default_rng(0))
        model.load_state_dict({name: torch.tensor(array) for name, array in section(self.state(), "model/").items()})
        return model.eval()

    def _paths_at_once(self, rows: int) -> int:
        size = rows + min(len(self.data.x), self.method.inducing)
        return max(1, NUMBERS_AT_ONCE // (self._model.width * size**2))

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        blocks = torch.tensor(self.state()["paths"]).split(self._paths_at_once(len(x)), 1)
        moments = [((function := self._model(x, paths)).mean, function.variance) for paths in blocks]
        means, variances = zip(*moments, strict=True)
        return torch.cat(means), torch.cat(variances)

    def _whole_paths(self, x: Tensor, count: int, rng: np.random.Generator) -> Iterator[Tensor]:
        """Blocks of the last layer's inputs, through whole functions. `moments` needs only each row's own values."""
        if len(x) > MOST_JOINT_ROWS:
            raise KernelgapError(f"deep_gp draws at most {MOST_JOINT_ROWS:,} rows together, not {len(x):,}")
        for block in x.expand(count, -1, -1).split(self._paths_at_once(len(x))):
            yield self._model.mapped(block, lambda _, layer, inputs: layer.drawn(inputs, rng))

    def functions(self, x: Tensor, components: Array, rng: np.random.Generator) -> Tensor:
        blocks = self._whole_paths(x, len(components), rng)
        return torch.cat([self._model.last.drawn(block, rng)[..., 0] for block in blocks])

    @torch.no_grad()
    def gram(self, x: Tensor) -> Tensor:
        count, total = len(self.state()["noise"]), x.new_zeros(len(x), len(x))
        for block in self._whole_paths(x, count, np.random.default_rng(self.seed)):
            total += self._model.last.covariance(block).to_dense().sum(0)
        return total / count
