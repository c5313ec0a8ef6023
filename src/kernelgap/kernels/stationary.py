"""Kernels that are a function of scaled distance."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kernelgap.errors import KernelgapError, SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values, lengthscales, variances
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.observations import Scales

TINY = 1e-300  # keeps the gradient of a root or a logarithm finite at zero distance


def differences(x1: Tensor, x2: Tensor) -> Tensor:
    """(..., D, N, M). Subtracting before anything else keeps neighbours apart at x near 1e9."""
    return x1.mT.contiguous()[..., None] - x2.mT.contiguous()[..., None, :]


def weighted_sum(terms: Tensor, weights: Tensor) -> Tensor:
    """Sum (..., D, N, M) over its inputs, with weights (..., D) or (..., 1)."""
    if terms.shape[-3] == 1:
        return terms.squeeze(-3) * weights[..., None]
    rows = weights.expand(*weights.shape[:-1], terms.shape[-3])[..., None, :]
    return (rows @ terms.flatten(-2)).squeeze(-2).unflatten(-1, terms.shape[-2:])


def distance(x1: Tensor, x2: Tensor) -> Callable[[Tensor], Tensor]:
    """r = |x - x'| / lengthscale, as a function of the lengthscales."""
    if x1.shape[-1] == 1:
        gaps = (x1 - x2.mT).abs_()
        return lambda lengthscale: gaps * lengthscale.reciprocal()[..., None]
    squares = differences(x1, x2).square_()
    return lambda lengthscale: weighted_sum(squares, lengthscale**-2).clamp_min(TINY).sqrt()


def rotated_axes(x: Tensor, angle: Tensor) -> Tensor:
    """The first two coordinates (N, 2), along a direction that is `angle` degrees from the first, and across it."""
    cos, sin = angle.deg2rad().cos(), angle.deg2rad().sin()
    return torch.cat([cos * x[:, :1] + sin * x[:, 1:2], cos * x[:, 1:2] - sin * x[:, :1]], -1)


def rotated_distance(x1: Tensor, x2: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """r as a function of the two lengthscales and the angle. On a sphere, the vertical takes their geometric mean."""
    lags = differences(x1, x2)
    products = torch.cat([lags[..., :1, :, :] * lags[..., 1:2, :, :], lags.square()], -3)

    def r(lengthscale: Tensor, angle: Tensor) -> Tensor:
        (along, across), cos, sin = (lengthscale**-2).split(1, -1), angle.deg2rad().cos(), angle.deg2rad().sin()
        weights = [2 * cos * sin * (along - across), cos**2 * along + sin**2 * across, sin**2 * along + cos**2 * across]
        weights += [(along * across).sqrt()] * (x1.shape[-1] - 2)
        return weighted_sum(products, torch.cat(torch.broadcast_tensors(*weights), -1)).clamp_min(TINY).sqrt()

    return r


def decay(exponent: Tensor) -> Tensor:
    """exp(exponent), held above 1e-100: products of smaller numbers go denormal, which is many times slower."""
    return exponent.clamp_min(-230).exp_()


class Stationary(Kernel):
    """k = variance * profile(r). A subclass writes `profile` and nothing else.

    Args:
        lengthscale: In units of x: one number, or one for each input.
        variance: In squared units of y.
        isotropic: Whether all inputs share one lengthscale.
        rotated: Whether, on a map, the two lengthscales are along and across an `angle`, in degrees from the
            first input towards the second.
        **settings: For further hyperparameters, which `declare` adds.

    >>> class Cauchy(Stationary):
    ...     def profile(self, r, values):
    ...         return 1 / (1 + r**2)
    >>> float(Cauchy(lengthscale=1.0, variance=1.0)(torch.tensor([0.0, 1.0]))[0, 1])
    0.5
    """

    stationary = True

    isotropic = rotated = False
    ties: list[int] | None = None  # each input's lengthscale, where some share one and some do not

    def __init__(
        self,
        lengthscale: Setting = None,
        variance: Setting = None,
        *,
        isotropic: bool = False,
        rotated: bool = False,
        **settings: Setting,
    ) -> None:
        if isotropic and rotated:
            raise SettingError("isotropic leaves no direction to rotate. Give one of isotropic and rotated")
        self.isotropic, self.rotated = isotropic, rotated
        super().__init__(lengthscale=lengthscale, variance=variance, **settings)
        if settings.get("angle") is not None and "angle" not in self.own:
            raise SettingError("angle has no effect without rotated=true")

    def inputs_named(self) -> int:
        return 2 if self.rotated else super().inputs_named()

    def profile(self, r: Tensor, values: Values) -> Tensor:
        """The correlation at scaled distances r (..., N, M)."""
        raise NotImplementedError

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        declared = {"lengthscale": lengthscales(scales), "variance": variances(scales.y_std)}
        on_sphere, widest = sum(column.spherical for column in scales.inputs), int(scales.span.argmax())
        if self.rotated:
            if scales.dims != (on_sphere or 2):
                raise KernelgapError(f"rotated needs the two inputs of a map, and this kernel has {scales.dims}")
            angle = replace(Hyperparameter.normal(25.0, 0.0, 60.0, limit=135), step=30.0)
            lengthscale = replace(_like(declared["lengthscale"], [widest] * 2), labels=("along", "across"))
            return declared | {"lengthscale": lengthscale, "angle": angle}
        if self.isotropic or on_sphere == scales.dims:
            return declared | {"lengthscale": _like(declared["lengthscale"], [widest])}
        if on_sphere:  # its three coordinates come first
            self.ties = [0, 0, *range(scales.dims - 2)]
            lengthscale = _like(declared["lengthscale"], [int(scales.span[:3].argmax()), *range(3, scales.dims)])
            labels = ("km", *(column.name for column in scales.inputs[3:]))
            return declared | {"lengthscale": replace(lengthscale, labels=labels)}
        return declared

    def _lengthscales(self, values: Values) -> Tensor:
        return values["lengthscale"][..., self.ties] if self.ties else values["lengthscale"]

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        if self.rotated:
            turned = rotated_distance(x1, x2)
            return lambda values: self._scaled(turned(values["lengthscale"], values["angle"]), values)
        r = distance(x1, x2)
        return lambda values: self._scaled(r(self._lengthscales(values)), values)

    def _scaled(self, r: Tensor, values: Values) -> Tensor:
        return values["variance"][..., None] * self.profile(r, values)

    def coordinates(self, x: Tensor, values: Values) -> list[Tensor]:
        if not self.rotated:
            return [x / self._lengthscales(values)]
        lengthscale = values["lengthscale"]
        return [torch.cat([rotated_axes(x, values["angle"]) / lengthscale, x[:, 2:] / lengthscale.prod().sqrt()], -1)]


def _like(lengthscale: Hyperparameter, dims: list[int]) -> Hyperparameter:
    """With the ranges of these inputs."""
    starts, typical, bounds = (
        ranges[:, dims] for ranges in (lengthscale.starts, lengthscale.typical, lengthscale.bounds)
    )
    return replace(lengthscale, starts=starts, typical=typical, bounds=bounds, unit=np.asarray(lengthscale.unit)[dims])
