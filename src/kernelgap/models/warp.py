"""Monotone maps of y, on whose scale the GP lives: Box and Cox's powers."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import torch
from scipy import special
from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter
from kernelgap.models.distributions import Mixture
from kernelgap.observations import Array, Observations

WarpName = Literal["none", "log", "sqrt", "boxcox"]

POWER = "warp_power"
HELD_POWERS = {"log": 1e-12, "sqrt": 0.5}
HEADROOM = 1.5  # over the largest training value
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(12)


@dataclass(frozen=True)
class Warp:
    """w = offset + scale (u^power - 1) / power, for u = (y + shift) / middle. Each field has an entry for each task.

    `middle` is the geometric mean. An inferred power has it as its `scale` too, which keeps w in the units of y.
    Below the `knee`, which is less than any training value, w goes on straight, so that every y has a density.
    So it does above the `ceiling`, lest an inferred power near zero turn a wide interval into an absurd one.
    Data with negative values has its size warped and its sign kept.
    """

    power: Array  # the one that is held, or else that at which the data's spread is measured
    shift: Array
    middle: Array
    scale: Array
    offset: Array
    knee: Array
    ceiling: Array
    signed: Array

    @staticmethod
    def of(name: WarpName, train: Observations) -> Warp:
        signed, size, by_task = bool((train.y < 0).any()), np.abs(train.y), train.task
        positive = pd.Series(size).where(size > 0).groupby(by_task)
        least, has_zero = positive.min().fillna(1.0).to_numpy(), np.bincount(by_task, size == 0) > 0
        # Zeros get half a small value. A tiny one would set them far apart from all the rest.
        small, usual = (positive.quantile(level).fillna(1.0).to_numpy() for level in (0.1, 0.5))
        shift = usual if signed else np.where(has_zero, small / 2, 0.0)
        middle = np.exp(np.bincount(by_task, np.log(size + shift[by_task])) / np.bincount(by_task))
        ones, knee = np.ones_like(middle), np.where(shift > 0, 0.0, 1e-3 * least)
        scale, offset = {"log": (ones, np.log(middle)), "sqrt": (middle**0.5 / 2, middle**0.5)}.get(
            name, (middle, middle - shift)
        )
        ceiling = positive.max().fillna(1.0).to_numpy() * (HEADROOM if name == "boxcox" else 1e30)
        warp = Warp(HELD_POWERS.get(name, 1.0) * ones, shift, middle, scale, offset, knee, ceiling, signed * ones)
        if name != "boxcox":
            return warp
        sample = train[:: 1 + len(train) // 20_000]
        warps = [replace(warp, power=power * ones) for power in (1.0, 0.75, 0.5, 0.25, 0.01)]
        return min(
            warps, key=lambda one: np.log(pd.Series(one.rows(sample).y).groupby(sample.task).var() + 1e-300).sum()
        )

    @staticmethod
    def declare() -> dict[str, Hyperparameter]:
        return {POWER: Hyperparameter.normal(0.75, 0.75, 0.45, limit=0.749)}

    def at(self, tasks: Array | list[int]) -> Warp:
        return Warp(*(getattr(self, one.name)[tasks] for one in fields(self)))

    @property
    def floor(self) -> float:
        return -np.inf if self.signed.any() else 0.0

    def forward(self, y: Tensor, power: Tensor) -> tuple[Tensor, Tensor]:
        """w and the logarithm of its slope. Everything broadcasts."""
        shift, middle, scale = (y.new_tensor(array) for array in (self.shift, self.middle, self.scale))
        size = y.abs() if self.signed.any() else y
        curved = size.clamp(y.new_tensor(self.knee), y.new_tensor(self.ceiling))
        log_u = ((curved + shift) / middle).log()
        log_slope = (power - 1) * log_u + (scale / middle).log()
        w = scale * (power * log_u).expm1() / power + (size - curved) * log_slope.exp()
        if self.signed.any():
            return y.sign() * (w - scale * (power * (shift / middle).log()).expm1() / power), log_slope
        return y.new_tensor(self.offset) + w, log_slope

    def of_arrays(self, y: Array, power: Array) -> tuple[Array, Array]:
        w, log_slope = self.forward(torch.tensor(y, dtype=torch.float64), torch.tensor(power))
        return w.numpy(), log_slope.numpy()

    def inverse(self, w: Array, power: Array) -> Array:
        """What lies below the warp of zero is zero."""
        curve = (w - self.offset) / self.scale
        if self.signed.any():
            curve = np.abs(w) / self.scale + np.expm1(power * np.log(self.shift / self.middle)) / power
        top = np.log((self.ceiling + self.shift) / self.middle)
        beyond = (curve - np.expm1(power * top) / power).clip(0)
        log_u = np.log1p((power * (curve - beyond)).clip(1e-16 - 1)) / power
        size = self.middle * (np.exp(log_u) + beyond * np.exp((1 - power) * top)) - self.shift
        return np.sign(w) * size if self.signed.any() else np.where(size > self.knee, size, 0.0)

    def rows(self, rows: Observations, power: float | None = None) -> Observations:
        """On the warped scale. A known error is scaled by the slope at its row's y."""
        own = self.at(rows.task)
        w, log_slope = own.of_arrays(rows.y, own.power if power is None else np.array(power))
        return replace(rows, y=w, y_err=np.where(rows.y_err > 0, rows.y_err * np.exp(log_slope), 0.0))


@dataclass(frozen=True)
class Warped(Mixture):
    """The fields are on the warped scale, and the distribution is of y. What falls below zero is a mass at zero."""

    warp: Warp = field(kw_only=True)  # with an entry for each row
    power: Array = field(kw_only=True)  # (B, 1)
    further = ("power",)

    @property
    def floor(self) -> float:  # type: ignore[override]
        return self.warp.floor

    def at_power(self, power: float) -> Warped:
        """With every component on one scale, to first order, so that they can be averaged."""
        y = self.warp.inverse(self.means, self.power)
        (before, slope_before), (after, slope_after) = (
            self.warp.of_arrays(y, np.asarray(p)) for p in (self.power, power)
        )
        stretch = np.exp(slope_after - slope_before)
        variances, latent = stretch**2 * self.variances, stretch**2 * self.latent_variances
        means = after + stretch * (self.means - before)  # which keeps a mean that lies below the floor
        return replace(
            self, means=means, variances=variances, latent_variances=latent, power=np.full_like(self.power, power)
        )

    def _moments(self, variances: Array) -> tuple[Array, Array]:
        """By quadrature, which also keeps them finite where a Student-t is exponentiated."""
        mean = square = np.zeros_like(self.means)
        centre, std = self.warp.inverse(self.means, self.power), np.sqrt(variances)
        for node, weight in zip(NODES, WEIGHTS / WEIGHTS.sum(), strict=True):
            apart = self.warp.inverse(self.means + node * std, self.power) - centre
            mean, square = mean + weight * apart, square + weight * apart**2
        return centre + mean, (square - mean**2).clip(0)

    @cached_property
    def _of_observations(self) -> tuple[Array, Array]:
        return self._moments(self.variances)

    @property
    def component_means(self) -> Array:
        return self._of_observations[0]

    @property
    def std(self) -> Array:
        return self._spread(*self._of_observations)

    @property
    def std_latent(self) -> Array:
        return np.minimum(self._spread(*self._moments(self.latent_variances)), self.std)

    def log_probs(self, y: Array) -> Array:
        w, log_slope = self.warp.of_arrays(y, self.power)
        return super().log_probs(w) + log_slope

    def cdfs(self, y: Array, rows: Array | slice = slice(None)) -> Array:
        warp = self.warp if isinstance(rows, slice) else self.warp.at(rows)
        at_least_knee = y if self.warp.signed.any() else np.maximum(y, warp.knee)
        return super().cdfs(warp.of_arrays(at_least_knee, self.power)[0], rows) * (y >= self.floor)

    def quantiles(self, probability: float | Array) -> Array:
        return self.warp.inverse(super().quantiles(probability), self.power)

    def quantile(self, probability: float | Array) -> Array:
        if self.floor < 0:
            return super().quantile(probability)
        at_zero = self.cdf(np.zeros(self.means.shape[1]))
        # The search needs a level that the cdf reaches without a jump.
        above = super().quantile(np.maximum(probability, at_zero + 1e-6 * (1 - at_zero)).clip(max=1 - 1e-12))
        return np.where(probability <= at_zero, 0.0, above)

    def _bulk(self) -> tuple[Array, Array]:
        low, middle, high = (self.average(self.quantiles(special.ndtr(z))) for z in (-2, 0, 2))
        return middle, np.where(high > low, (high - low) / 4, self.std)
