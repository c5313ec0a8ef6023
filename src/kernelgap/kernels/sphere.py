"""Longitude and latitude as places in space. Any kernel of their chords is valid on the sphere."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Values
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.observations import Array, Input, Scales

RADIUS = 6371.0088  # the Earth's mean, in km
AXES = tuple(Input(name, spherical=True) for name in ("east", "north", "up"))


def in_space(degrees: Tensor) -> Tensor:
    """(..., 2) longitudes and latitudes as (..., 3) km from the Earth's centre."""
    lon, lat = degrees.deg2rad().unbind(-1)
    return RADIUS * torch.stack([lat.cos() * lon.cos(), lat.cos() * lon.sin(), lat.sin()], -1)


def centre_of(degrees: Array) -> Array:
    x, y, z = in_space(torch.tensor(degrees)).mean(0).tolist()
    return np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])


def around(degrees: Tensor, centre: Tensor) -> Tensor:
    """(..., 3) km east, north and up from the centre."""
    axes = torch.stack(
        [centre * centre.new_tensor([1, 0]) + centre.new_tensor([90, 0]), centre + centre.new_tensor([0, 90]), centre]
    )
    return (in_space(degrees) - in_space(centre)) @ in_space(axes).T / RADIUS


def unwrapped(longitudes: Array, centre: float) -> Array:
    """Within half a turn of the centre, so that the date line cuts no region in two."""
    return longitudes - 360 * np.round((longitudes - centre) / 360)


class OnSphere(Kernel):
    """A kernel whose two columns at `places` are a longitude and a latitude."""

    centre: Tensor

    def __init__(self, kernel: Kernel, places: list[int]) -> None:
        self.places, self.elementwise = places, kernel.elementwise
        super().__init__(kernel=kernel)

    @property
    def name(self) -> str:
        return self.parts["kernel"].name

    def inputs_named(self) -> int:
        return max(self.places) + 1

    def prefix(self, part: str) -> str:
        return ""

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        self.register_buffer("centre", torch.tensor(centre_of(scales.train.x[:, self.places])))
        return {}

    def scales_for(self, part: str, scales: Scales) -> Scales:
        self.declare(scales)
        x, reach = (
            self._placed(torch.tensor(points)).numpy()
            for points in (scales.train.x, np.stack([scales.lower, scales.upper]))
        )
        others = [column for dim, column in enumerate(scales.inputs) if dim not in self.places]
        return Scales.of(replace(scales.train, x=x), reach, (*AXES, *others)).with_y_std(scales.y_std)

    def _placed(self, x: Tensor) -> Tensor:
        others = [dim for dim in range(x.shape[-1]) if dim not in self.places]
        return torch.cat([around(x[..., self.places], self.centre), x[..., others]], -1)

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        return self.parts["kernel"].between(self._placed(x1), self._placed(x2))

    def diagonal(self, x: Tensor, values: Values) -> Tensor:
        return self.parts["kernel"].diagonal(self._placed(x), values)

    def coordinates(self, x: Tensor, values: Values) -> list[Tensor]:
        return self.parts["kernel"].coordinates(self._placed(x), values)

    def check_inputs(self, x: Tensor) -> None:
        self.parts["kernel"].check_inputs(self._placed(x))
