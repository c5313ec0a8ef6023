"""Hyperparameters: what a user may say about one, and what an inference method sees of it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from kernelgap.errors import SettingError
from kernelgap.observations import Array, Scales


@dataclass(frozen=True)
class Inferred:
    """Bounds and a prior for a hyperparameter, in the data's units.

    With `median`, the prior is normal with standard deviation `spread`. With only `low` and `high`,
    it is uniform between them. Both are on the logarithm of a positive hyperparameter.

    Args:
        low: The least value.
        high: The greatest value.
        median: The centre of a normal prior.
        spread: The standard deviation of that prior.
        start: Where every search begins. A period is then looked for nowhere else.
        relative: The `median` without units: a multiple of the training variance for a variance, of the span for a
            lengthscale, and of the training standard deviation for the noise. The search begins there.

    >>> RBF(lengthscale=Inferred(low=1, high=50))
    RBF(lengthscale=Inferred(low=1, high=50))
    """

    low: float | None = None
    high: float | None = None
    median: float | None = None
    spread: float | None = None
    start: float | None = None
    relative: float | None = None

    def __repr__(self) -> str:
        return f"Inferred({', '.join(f'{key}={value!r}' for key, value in vars(self).items() if value is not None)})"


Setting = float | list[float] | Inferred | None
"""A number holds a hyperparameter; `None` infers it; `Inferred` infers it on the user's terms."""

type Values = dict[str, Tensor]
"""Hyperparameters by name, each (..., size). In a fit the batch is (settings or 1, tasks or 1)."""

type Role = Literal["plain", "weights", "latent"]


@dataclass(frozen=True)
class Hyperparameter:
    """One vector of unknowns.

    Its prior is flat over `typical` and falls off outside as a normal of width `spread`, up to `bounds`.
    `weights` are always optimised and never logged. A `latent` vector has one standard normal
    value for each task, and is only ever sampled.
    """

    starts: Array  # (starts, size), or (tasks, size) for a latent vector
    typical: Array  # (2, size)
    bounds: Array  # (2, size)
    spread: float = 0.7
    positive: bool = True  # then starts, prior and steps are all on the logarithm
    step: float | Array = 1.0  # a move that changes the fit about as much as a factor of e in a scale does
    role: Role = "plain"
    amplitude: bool = False  # a variance of the signal, in squared units of y
    power: int = 1  # 2 for an amplitude that is a standard deviation
    held: bool = False
    by_user: bool = False  # held, bounded or given a prior in the data's units
    has_prior: bool = False  # the user gave it a median or a spread
    unit: float | Array = 1.0  # its natural size, which a grid search counts in
    labels: tuple[str, ...] = ()  # of its entries, where they have names
    span: Array | None = None  # for a period, that of its input, across which its phase must hold

    @staticmethod
    def scale(
        unit: ArrayLike, starts: ArrayLike, typical: ArrayLike, bounds: ArrayLike, spread: float = 0.7
    ) -> Hyperparameter:
        """A positive quantity, with all its ranges given as multiples of `unit`."""
        size = np.asarray(unit, dtype=float)
        starts, typical, bounds = (np.outer(np.asarray(multiples), size) for multiples in (starts, typical, bounds))
        return Hyperparameter(starts, typical, bounds, spread, unit=np.asarray(unit))

    @staticmethod
    def normal(
        starts: ArrayLike, mean: float, std: float, role: Role = "plain", limit: float = np.inf
    ) -> Hyperparameter:
        """A real quantity with a normal prior, within `limit` of its mean."""
        values = np.atleast_2d(np.asarray(starts, dtype=float))
        centre = np.full((2, values.shape[1]), float(mean))
        return Hyperparameter(values, centre, centre + np.array([[-limit], [limit]]), std, False, role=role)

    @property
    def size(self) -> int:
        return self.starts.shape[1]

    @property
    def variance(self) -> float:
        """Of an amplitude, at its first start."""
        return float((self.starts[0] ** self.power).sum())

    @property
    def is_given(self) -> bool:
        """Whether the user said anything of it."""
        return self.by_user or self.has_prior

    def held_at(self, value: ArrayLike) -> Hyperparameter:
        return replace(self, starts=np.full((1, self.size), value, dtype=float), held=True)

    def given(self, name: str, setting: Setting) -> Hyperparameter:
        """This hyperparameter as the user's setting leaves it."""
        if setting is None:
            return self
        if isinstance(setting, Inferred):
            has_prior = (setting.median, setting.spread, setting.relative) != (None, None, None)
            by_user = setting.relative is None or (setting.low, setting.high) != (None, None)
            return replace(self._constrained(name, setting), by_user=by_user, has_prior=has_prior)
        return replace(self, starts=self._checked(name, setting)[None], held=True, by_user=True)

    def _checked(self, name: str, value: float | list[float]) -> Array:
        array = np.atleast_1d(np.asarray(value, dtype=float))
        if array.shape not in ((1,), (self.size,)):
            raise SettingError(f"{name} has {array.size} values, where {self.size} or a single one is needed")
        if not np.isfinite(array).all() or (self.positive and (array <= 0).any()):
            raise SettingError(
                f"{name} must be a {'positive' if self.positive else 'finite'} number or null, not {value}"
            )
        return np.broadcast_to(array, self.size).copy()

    def _constrained(self, name: str, setting: Inferred) -> Hyperparameter:
        low, high, median, start, relative = (
            None if value is None else self._checked(f"{name}.{key}", value)
            for key, value in vars(setting).items()
            if key != "spread"
        )
        if relative is not None:
            if median is not None:
                raise SettingError(f"{name}.relative and {name}.median say the same. Give one of them")
            median = relative * self.unit
            start = median if start is None else start
        if setting.spread is not None and not setting.spread > 0:
            raise SettingError(f"{name}.spread must be positive, not {setting.spread}")
        bounds = self.bounds.copy()
        for value in (low, high, median, start):  # what the user names beyond a default bound moves that bound away
            if value is not None:
                reach = 100 * self.step
                room = (value / 100, value * 100) if self.positive else (value - reach, value + reach)
                bounds = np.where([value <= bounds[0], value >= bounds[1]], room, bounds)
        bounds = np.stack([bounds[0] if low is None else low, bounds[1] if high is None else high])
        if (bounds[0] >= bounds[1]).any():
            raise SettingError(f"{name}.low must be below {name}.high")
        typical = bounds if low is not None and high is not None else self.typical
        starts = self.starts
        if median is not None:
            typical, starts = np.stack([median, median]), np.concatenate([median[None], starts])
        return replace(
            self,
            starts=(starts if start is None else start[None]).clip(*bounds),
            typical=typical.clip(*bounds),
            bounds=bounds,
            spread=setting.spread or self.spread,
        )


def lengthscales(scales: Scales, starts: ArrayLike = (0.2, 0.02, 2.0)) -> Hyperparameter:
    """One for each input, started at the given multiples of its span."""
    shortest = np.minimum(scales.span / 100, scales.spacing)
    return Hyperparameter(
        np.outer(np.asarray(starts) if scales.dims == 1 else np.sqrt(starts), scales.span),
        np.stack([shortest, 150 * scales.span]),
        np.stack([shortest / 20, 1e4 * scales.span]),
        unit=scales.span,
    )


def variances(y_std: float | Array) -> Hyperparameter:
    return replace(Hyperparameter.scale(np.square(y_std), [1], (1e-2, 1e4), (1e-8, 1e8)), amplitude=True)
