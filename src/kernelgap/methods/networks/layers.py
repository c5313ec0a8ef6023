"""A batch of plain networks, each a flat vector of weights whose natural scale is 1."""

from dataclasses import dataclass
from typing import Literal, get_args

import torch
from torch import Tensor
from torch.nn import functional

from kernelgap.errors import SettingError, choices

Activation = Literal["relu", "tanh", "gelu", "silu"]


def check_activation(name: str) -> None:
    if name not in get_args(Activation):
        raise SettingError(f"activation={name} is unknown. {choices(name, get_args(Activation))}")


@dataclass(frozen=True)
class Layers:
    inputs: int
    depth: int
    width: int
    activation: Activation

    @property
    def sizes(self) -> list[int]:
        """Of each hidden layer's weights, then its biases."""
        fans = [self.inputs, *[self.width] * (self.depth - 1)]
        return [size for fan in fans for size in (fan * self.width, self.width)]

    def features(self, weights: Tensor, x: Tensor) -> Tensor:
        """The last hidden layer (B, M, width), from weights (B, P) and inputs (M, D) or (B, M, D).

        With standard normal weights, one ReLU layer's inner products tend to Cho and Saul's kernel of order 1.
        """
        parts, hidden = weights.split(self.sizes, -1), x.expand(len(weights), -1, -1)
        for matrix, bias in zip(parts[::2], parts[1::2], strict=True):
            summed = torch.baddbmm(bias[:, None], hidden, matrix.unflatten(-1, (-1, self.width)))
            hidden = getattr(functional, self.activation)(summed) * (2 / self.width) ** 0.5
        return hidden
