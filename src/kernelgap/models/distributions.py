"""Distributions of new observations: one for each of M rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import special

from kernelgap.models.tails import log_density
from kernelgap.observations import Array

TAIL = 0.025  # intervals hold 95%
LEGENDRE = np.polynomial.legendre.leggauss(20)


class Distribution(ABC):
    """What a fitted method says of each row. Every argument and result is an array (M,).

    >>> distribution = kg.fit(data, RBF()).distribution(data.ood)
    >>> bool(np.allclose(distribution.cdf(distribution.quantile(0.9)), 0.9))
    True
    """

    floor = -np.inf
    """No value lies below it."""

    @property
    @abstractmethod
    def mean(self) -> Array: ...

    @property
    @abstractmethod
    def std(self) -> Array: ...

    @property
    def std_latent(self) -> Array:
        """Of the function without its noise. NaN for a method that does not tell the two apart."""
        return np.full_like(self.mean, np.nan)

    @abstractmethod
    def log_prob(self, y: Array) -> Array: ...

    @abstractmethod
    def cdf(self, y: Array) -> Array: ...

    @abstractmethod
    def quantile(self, probability: float | Array) -> Array: ...

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """(M, count), with the rows independent. `Fitted.sample` draws them together."""
        return np.stack([self.quantile(rng.uniform(1e-12, 1, len(self.mean))) for _ in range(count)], 1)

    def _bulk(self) -> tuple[Array, Array]:
        """Roughly its middle and its width."""
        return self.mean, self.std

    def crps(self, y: Array) -> Array:
        """The integral of (cdf(t) - [t >= y])^2, by Gauss-Legendre on each side of y, in sinh-spaced t."""
        middle, width = self._bulk()
        width = np.where(width > 0, width, 1e-300)
        at = np.arcsinh((y - middle) / width)
        total = np.zeros(len(y))
        lowest = np.minimum(at, np.arcsinh((self.floor - middle) / width).clip(-4.5))
        for end, step in ((lowest, 0), (np.maximum(at, 4.5), 1)):
            for node, weight in zip(*LEGENDRE, strict=True):
                u = (at + end) / 2 + node * (end - at) / 2
                total += (
                    weight * np.abs(end - at) / 2 * np.cosh(u) * (self.cdf(middle + width * np.sinh(u)) - step) ** 2
                )
        return width * total


@dataclass(frozen=True)
class Mixture(Distribution):
    """For each row, a mixture of B normal or Student-t components. Every field is (B, M)."""

    means: Array
    variances: Array
    latent_variances: Array
    df: Array | None = None
    weights: Array | None = None  # (B, 1); None makes them even
    further: ClassVar[tuple[str, ...]] = ()  # a subclass's fields with a row for each component

    def average(self, of_components: Array) -> Array:
        return of_components.mean(0) if self.weights is None else (self.weights * of_components).sum(0)

    def _spread(self, means: Array, variances: Array) -> Array:
        return np.sqrt(self.average(variances + (means - self.average(means)) ** 2))

    @property
    def component_means(self) -> Array:
        return self.means

    @property
    def mean(self) -> Array:
        return self.average(self.component_means)

    @property
    def std(self) -> Array:
        return self._spread(self.means, self.variances)

    @property
    def std_latent(self) -> Array:
        return self._spread(self.means, self.latent_variances)

    def collapsed(self) -> Self:
        """One normal component for each row, with the components' moments."""
        one = {name: self.average(field)[None] for name, field in vars(self).items() if name in self.further}
        means, spreads = self.average(self.means)[None], (self.variances, self.latent_variances)
        variances, latent = (self._spread(self.means, spread)[None] ** 2 for spread in spreads)
        return replace(self, means=means, variances=variances, latent_variances=latent, df=None, weights=None, **one)

    def split(self, weights: Array, means: Array, variances: Array) -> Self:
        """Each component as K others, with these weights (K,), and means and variances (K, B, M)."""
        names = [name for name in ("latent_variances", "df", *self.further) if getattr(self, name) is not None]
        same = {name: np.tile(getattr(self, name), (len(weights), 1)) for name in names}
        before = np.full(len(self.means), 1 / len(self.means)) if self.weights is None else self.weights
        means, variances = (np.concatenate(parts) for parts in (means, variances))
        same["latent_variances"] = np.minimum(same["latent_variances"], variances)
        return replace(self, means=means, variances=variances, weights=np.outer(weights, before).reshape(-1, 1), **same)

    @cached_property
    def scales(self) -> Array:
        return np.sqrt(self.variances if self.df is None else self.variances * (self.df - 2) / self.df)

    def log_probs(self, y: Array) -> Array:
        """Under each component, (B, M)."""
        with np.errstate(divide="ignore", invalid="ignore"):
            logdet, quad = np.log(self.variances), (y - self.means) ** 2 / self.variances
        df = None if self.df is None else torch.tensor(self.df)
        return log_density(torch.from_numpy(logdet), torch.from_numpy(quad), 1, df).numpy()

    def cdfs(self, y: Array, rows: Array | slice = slice(None)) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            z = (y - self.means[:, rows]) / self.scales[:, rows]
        return special.ndtr(z) if self.df is None else special.stdtr(self.df[:, rows], z)

    def quantiles(self, probability: float | Array) -> Array:
        if self.df is None:
            return self.means + self.scales * special.ndtri(probability)
        if np.ndim(probability):
            return self.means + self.scales * special.stdtrit(self.df, probability)
        df, where = np.unique(self.df, return_inverse=True)
        return self.means + self.scales * special.stdtrit(df, probability)[where]

    def log_prob(self, y: Array) -> Array:
        if self.weights is None:
            return log_mean_exp(self.log_probs(y))
        return special.logsumexp(self.log_probs(y), axis=0, b=self.weights)

    def cdf(self, y: Array) -> Array:
        return self.average(self.cdfs(y))

    def quantile(self, probability: float | Array) -> Array:
        """The mixture's lies between its components'. Secant steps on the normal scale, kept inside that bracket."""
        components = self.quantiles(probability)
        if len(components) == 1:
            return components[0]
        low, high, wanted = (
            components.min(0),
            components.max(0),
            np.broadcast_to(special.ndtri(probability), components.shape[1:]),
        )
        found, slope = self.average(components), 1 / np.maximum(self._bulk()[1], 1e-300)
        rows, last = np.flatnonzero(high - low > 1e-12 * np.abs(found)), np.full((2, len(found)), np.nan)
        for _ in range(100):
            miss = special.ndtri(self.average(self.cdfs(found[rows], rows)).clip(1e-300, 1 - 1e-16)) - wanted[rows]
            rows, miss = rows[np.abs(miss) > 1e-9], miss[np.abs(miss) > 1e-9]
            if not len(rows):
                break
            at = found[rows]
            low[rows], high[rows] = np.where(miss < 0, at, low[rows]), np.where(miss > 0, at, high[rows])
            with np.errstate(divide="ignore", invalid="ignore"):
                secant = (miss - last[1, rows]) / (at - last[0, rows])
                step = at - miss / np.where(secant > 0, secant, slope[rows])
            last[:, rows] = at, miss
            found[rows] = np.where((step > low[rows]) & (step < high[rows]), step, (low[rows] + high[rows]) / 2)
        return found

    def _bulk(self) -> tuple[Array, Array]:
        return self.mean, self._spread(self.means, self.average(self.scales) ** 2)

    def crps(self, y: Array) -> Array:
        if len(self.means) > 1 or self.df is not None or self.further:
            return super().crps(y)
        with np.errstate(divide="ignore", invalid="ignore"):
            z = (y - self.mean) / self.std
        return self.std * (z * special.erf(z / 2**0.5) + (2 / np.pi) ** 0.5 * np.exp(-z * z / 2) - np.pi**-0.5)


def log_mean_exp(log_densities: Array) -> Array:
    """Over the first axis."""
    if len(log_densities) == 1:
        return log_densities[0]
    return special.logsumexp(log_densities, axis=0) - np.log(len(log_densities))


def normal(mean: ArrayLike, std: ArrayLike, std_latent: ArrayLike = np.nan) -> Mixture:
    """A normal distribution for each row.

    Args:
        mean: Each row's.
        std: Of a new observation, for each row or for all.
        std_latent: Of the function without its noise, if the method knows it.

    >>> normal([0.0, 10.0], 2.0).quantile(0.975).round(2).tolist()
    [3.92, 13.92]
    """
    means, *spreads = (array.astype(float)[None] for array in np.broadcast_arrays(mean, std, std_latent))
    return Mixture(means, spreads[0] ** 2, spreads[1] ** 2)


@dataclass(frozen=True)
class Stretched(Distribution):
    """location + scale * e, where e has one `shape` for all rows, of mean zero."""

    location: Array
    scale: Array
    shape: Mixture  # of one row

    @property
    def mean(self) -> Array:
        return self.location

    @property
    def std(self) -> Array:
        return self.scale * self.shape.std

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """The shape's cdf on a fine grid, which is many times quicker than its components."""
        e = self.shape.std * np.sinh(np.linspace(-8, 8, 4001))
        return e, self.shape.cdf(e)

    def log_prob(self, y: Array) -> Array:
        return self.shape.log_prob((y - self.location) / self.scale) - np.log(self.scale)

    def cdf(self, y: Array) -> Array:
        return np.interp((y - self.location) / self.scale, *self._table)

    def quantile(self, probability: float | Array) -> Array:
        return self.location + self.scale * np.interp(probability, *self._table[::-1])


@dataclass(frozen=True)
class Exponentiated(Distribution):
    """exp(z) for a normal z."""

    logarithm: Mixture

    @property
    def mean(self) -> Array:
        return np.exp(self.logarithm.mean + self.logarithm.std**2 / 2)

    @property
    def std(self) -> Array:
        return self.mean * np.sqrt(np.expm1(self.logarithm.std**2))

    def log_prob(self, y: Array) -> Array:
        z = np.log(np.maximum(y, 1e-300))
        return self.logarithm.log_prob(z) - z

    def cdf(self, y: Array) -> Array:
        return self.logarithm.cdf(np.log(np.maximum(y, 1e-300)))

    def quantile(self, probability: float | Array) -> Array:
        return np.exp(self.logarithm.quantile(probability))


@dataclass(frozen=True)
class Interleaved(Distribution):
    """Different distributions for different rows, as where each task has a model of its own."""

    parts: list[tuple[Array, Distribution]]  # the rows of each

    def _gathered(self, name: str, argument: float | Array | None = None) -> Array:
        out = np.empty(sum(len(rows) for rows, _ in self.parts))
        for rows, part in self.parts:
            if argument is None:
                out[rows] = getattr(part, name)
            else:
                out[rows] = getattr(part, name)(argument[rows] if isinstance(argument, np.ndarray) else argument)
        return out

    @property
    def mean(self) -> Array:
        return self._gathered("mean")

    @property
    def std(self) -> Array:
        return self._gathered("std")

    @property
    def std_latent(self) -> Array:
        return self._gathered("std_latent")

    def log_prob(self, y: Array) -> Array:
        return self._gathered("log_prob", y)

    def cdf(self, y: Array) -> Array:
        return self._gathered("cdf", y)

    def quantile(self, probability: float | Array) -> Array:
        return self._gathered("quantile", probability)

    def crps(self, y: Array) -> Array:
        return self._gathered("crps", y)
