"""Deep kernel learning (Wilson, Hu, Salakhutdinov and Xing)."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kernelgap.errors import SettingError
from kernelgap.hyperparameters import Hyperparameter, Values
from kernelgap.kernels import Kernel
from kernelgap.kernels.base import Gram
from kernelgap.models.gp import GP, refuse_latent
from kernelgap.observations import Array, Scales


@dataclass(frozen=True)
class Deep(GP):
    """The kernel acts on the outputs of a ReLU network, whose weights are trained with its hyperparameters.

    Args:
        widths: Of the hidden layers.
        outputs: Their number. The other arguments are those of `GP`.

    >>> "lengthscale.1" in kg.fit(data, RBF(), Deep(widths=(4,)), Optimize(iterations=5)).hyperparameters
    True
    """

    widths: tuple[int, ...] = (200,)
    outputs: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if min((*self.widths, self.outputs)) < 1:
            raise SettingError("widths and model.outputs must be at least 1")

    def transform(self, kernel: Kernel, seed: int) -> Kernel:
        refuse_latent(kernel, "deep")
        return OnNetwork(kernel, (*self.widths, self.outputs), seed)


class OnNetwork(Kernel):
    elementwise = False  # strips would run the network again for each
    centre: Tensor
    spread: Tensor

    def __init__(self, base: Kernel, layers: tuple[int, ...], seed: int) -> None:
        self.layers, self.seed = layers, seed
        super().__init__(base=base)

    def prefix(self, part: str) -> str:
        return ""

    def _sizes(self) -> list[int]:
        """Each layer's weights, with a row of biases."""
        return [
            (fan_in + 1) * fan_out
            for fan_in, fan_out in zip((len(self.centre), *self.layers), self.layers, strict=False)
        ]

    def _initial_weights(self, scales: Scales) -> Array:
        spread = scales.train.x.std(0)
        self.register_buffer("centre", torch.tensor(scales.centre))
        self.register_buffer("spread", torch.tensor(np.where(spread > 0, spread, 1.0)))
        return np.random.default_rng(self.seed).uniform(-1, 1, sum(self._sizes()))

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        return {"weights": Hyperparameter.normal(self._initial_weights(scales), 0.0, np.inf, "weights")}

    def scales_for(self, part: str, scales: Scales) -> Scales:
        weights = torch.tensor(self._initial_weights(scales))
        outputs = self.network(torch.tensor(scales.train.x), weights).numpy()
        return Scales.of(replace(scales.train, x=outputs)).with_y_std(scales.y_std)

    def network(self, x: Tensor, weights: Tensor) -> Tensor:
        hidden = (x - self.centre) / self.spread
        for depth, (layer, width) in enumerate(zip(weights.split(self._sizes(), -1), self.layers, strict=True)):
            matrix = layer.unflatten(-1, (-1, width)) / hidden.shape[-1] ** 0.5
            hidden = (hidden.relu() if depth else hidden) @ matrix[..., :-1, :] + matrix[..., -1:, :]
        return hidden

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        def gram(values: Values) -> Tensor:
            outputs = self.network(x1, values["weights"])
            others = outputs if x2 is x1 else self.network(x2, values["weights"])
            return self.parts["base"].between(outputs, others)(values)

        return gram
