"""The free hyperparameters as one vector that does not depend on the data's units."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Values
from kernelgap.models.process import Process
from kernelgap.observations import Array

LEAST_NOISE = 1e-10
"""An inferred noise variance is at least this share of the signal's. Data without noise would otherwise
draw the fit to the edge of what float64 can factorise, where one more row makes the Gram matrix singular."""


class Space:
    """A point u stands for origin + u * step: the logarithm of a positive hyperparameter, or a real one itself."""

    def __init__(self, process: Process, fixed: Values | None = None) -> None:
        self.process = process
        self.seconds = 0.0
        """What its likelihoods have cost so far, by the solvers' own estimates."""
        held = {
            name: process.tensor(hyperparameter.starts[:1, None])
            for name, hyperparameter in process.hyperparameters.items()
            if hyperparameter.held
        }
        self.fixed = held | (fixed or {})
        self.free = {
            name: hyperparameter
            for name, hyperparameter in process.hyperparameters.items()
            if name not in self.fixed and hyperparameter.role != "latent"
        }
        inferred_noise = "noise_std" in self.free and not self.free["noise_std"].by_user
        # A factor of a product has other units than y squared, so each amplitude counts in its own.
        self._amplitudes = {
            name: LEAST_NOISE * process.scales.y_std**2 / float(np.mean(hyperparameter.unit)) ** hyperparameter.power
            for name, hyperparameter in process.hyperparameters.items()
            if hyperparameter.amplitude and inferred_noise
        }
        self.sizes = [hyperparameter.size for hyperparameter in self.free.values()]
        self.names = np.repeat(list(self.free), self.sizes)
        self.size = len(self.names)
        self._positive = self._join(lambda free: free.positive)[0].astype(bool)
        self._span = self._join(lambda free: np.nan if free.span is None else free.span)[0]
        self.cyclic = ~np.isnan(self._span)
        shortest = self._join(lambda free: free.starts.min(0))[0]
        self._step = np.where(self.cyclic, np.minimum(1, shortest / self._span), self._join(lambda free: free.step)[0])
        self.broadest = np.where(self.cyclic, 1 / self._step, 1.0)
        """For a period, the steps in a factor of e."""
        self._origin = self._warp(self._join(lambda free: free.starts[0]))[0]
        count = max([1, *(len(hyperparameter.starts) for hyperparameter in self.free.values())])
        # Shorter lists of starts go round again, so that the longer ones meet all their values.
        self.starts = self.encode(self._join(lambda free: free.starts[np.arange(count) % len(free.starts)], count))
        self.bounds = self.encode(self._join(lambda free: free.bounds, 2))
        self.typical = self.encode(self._join(lambda free: free.typical, 2))
        self.spread = self._join(lambda free: free.spread)[0] / self._step
        self.plain = self._join(lambda free: free.role == "plain")[0].astype(bool)
        self.given_priors = any(hyperparameter.has_prior for hyperparameter in self.free.values())
        self._has_prior = process.tensor(self._join(lambda free: free.has_prior)[0])
        self._affine = [process.tensor(array) for array in (self._origin, self._step, self._positive)]
        self._prior = [process.tensor(array) for array in (*self.typical, self.spread)]

    def _join(self, field: Callable[[Hyperparameter], Array | float], rows: int = 1) -> Array:
        return np.hstack(
            [
                np.empty((rows, 0)),
                *(
                    np.broadcast_to(field(hyperparameter), (rows, hyperparameter.size))
                    for hyperparameter in self.free.values()
                ),
            ]
        )

    def _warp(self, natural: Array) -> Array:
        return np.log(natural, out=natural.copy(), where=self._positive)

    def encode(self, natural: Array) -> Array:
        return (self._warp(natural) - self._origin) / self._step

    def natural(self, u: Array) -> Array:
        warped = self._origin + u * self._step
        return np.exp(warped, out=warped, where=self._positive)

    def finest(self, u: Array) -> Array:
        """For a period, the steps that turn its phase once across the data."""
        return np.where(self.cyclic, np.minimum(1, self.natural(u) / self._span) / self._step, 1.0)

    def point(self, values: Values) -> Array:
        """Of the first setting."""
        return self.encode(np.concatenate([values[name][0, 0].cpu().numpy() for name in self.free])).clip(*self.bounds)

    def values(self, u: Tensor) -> Values:
        """For points (B, size)."""
        origin, step, positive = self._affine
        warped = origin.addcmul(u[:, None], step)
        natural = warped.exp() if self._positive.all() else torch.lerp(warped, (warped * positive).exp(), positive)
        values = self.fixed | dict(zip(self.free, natural.split(self.sizes, -1) if self.free else (), strict=True))
        if self._amplitudes:
            noise = values["noise_std"].square()
            for name, share in self._amplitudes.items():
                variance = values[name] if self.process.hyperparameters[name].power == 1 else values[name].square()
                noise = noise.add(variance.sum(-1, keepdim=True), alpha=share)
            values["noise_std"] = noise.sqrt()
        return values

    def log_prior(self, u: Tensor, given_only: bool = False) -> Tensor:
        """Up to a constant, inside the bounds. `given_only` leaves out all but the priors that the user gave."""
        low, high, spread = self._prior
        squares = ((u - u.clamp(low, high)) / spread).square()
        return -0.5 * (squares * self._has_prior if given_only else squares).sum(-1)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Points spread over the typical values, and over the width of a normal prior. Weights stay at their start."""
        low, high = self.typical
        width = np.where((low == high) & self.plain, np.minimum(self.spread, 2), 0)
        points = rng.uniform(low - width, high + width, (count, self.size)).clip(*self.bounds)
        return np.where(self.plain, points, self.starts[0])

    @property
    def log_prior_mass(self) -> float:
        """What `log_prior` lacks of being normalised."""
        width = np.minimum(np.ptp(self.typical, axis=0) + np.sqrt(2 * np.pi) * self.spread, np.ptp(self.bounds, axis=0))
        return float(np.log(width).sum())

    def on_bounds(self, u: Array) -> list[tuple[str, str]]:
        """The hyperparameters that are on a bound, and which one."""
        ends = zip(("lower", "upper"), np.abs(u - self.bounds) < 1e-6, strict=True)
        return [(name, end) for end, hit in ends for name in dict.fromkeys(self.names[hit])]

    def notes_on_bounds(self, u: Array) -> tuple[str, ...]:
        """A default bound is so far out that it stands for the limit, such as no noise. A period's is not."""
        return tuple(
            f"{name} ended on its {end} bound, and the data ask for one beyond it: move the bound"
            for name, end in self.on_bounds(u)
            if self.free[name].by_user or self.free[name].span is not None
        )
