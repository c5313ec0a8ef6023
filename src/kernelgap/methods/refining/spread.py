"""How the size of errors follows the traits of their rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kernelgap.data import Columns
from kernelgap.methods.base import section
from kernelgap.observations import CYCLES, Array, Observations
from kernelgap.words import in_turn

HEAVY, NORMAL = (6.0, 1.29), (300.0, 1.0)
"""Degrees of freedom for the errors, and the factor on their squares with which normal ones get their own variance."""
PRIOR_STD = 2.0  # of an effect on the log variance
WIDEST = 9.0
KNOTS, ROWS_FOR_A_KNOT = (2, 4, 7, 12), 15
LEAST_GAIN = 3.0  # nats
MOST_ROWS = 30_000
STEPS, SWEEPS = 8, 3


@dataclass(frozen=True)
class Trait:
    values: Array
    title: str
    kind: str = "line"  # or "straight", "circle" or "labels"


def traits_of(rows: Observations, columns: Columns, periods: Sequence[float], level: Array) -> dict[str, Trait]:
    traits = {"level": Trait(level, "the level"), "task": Trait(rows.task, "the task", "labels")}
    for dim, (column, values) in enumerate(zip(columns.described, (*rows.x.T, *rows.z.T), strict=True)):
        is_place = dim in columns.geographic or (columns.is_map and dim < 2)  # a curve in one would stripe the map
        traits[f"column.{dim}"] = Trait(
            values, column.name, "labels" if column.labels else "straight" if is_place else "line"
        )
        traits[f"missing.{dim}"] = Trait(np.isnan(values), f"whether {column.name} is missing", "labels")
    names = {days: f"the {name}" for name, days in CYCLES.items() if columns.dates[0]}
    for number, period in enumerate(periods):
        traits[f"phase.{number}"] = Trait(
            rows.x[:, 0] / period % 1, f"the phase of {names.get(period, f'the cycle of {period:.4g}')}", "circle"
        )
    return traits


@dataclass(frozen=True)
class _Placed:
    """Each row between two knots. A row with no value, or a new label, has no share in either."""

    sides: Array  # (2, N)
    shares: Array  # (2, N)
    count: int

    @staticmethod
    def of(trait: Trait, knots: Array) -> _Placed:
        values, count = trait.values.astype(float), len(knots)
        known = np.isin(values, knots) if trait.kind == "labels" else ~np.isnan(values)
        place = np.where(known, values * count if trait.kind == "circle" else np.interp(values, knots, range(count)), 0)
        below = place.astype(int)
        return _Placed(np.stack([below, below + 1]) % count, known * np.stack([1 - place % 1, place % 1]), count)

    def read(self, effect: Array) -> Array:
        return (self.shares * effect[self.sides]).sum(0)

    def gathered(self, of_rows: Array) -> Array:
        return np.bincount(self.sides.ravel(), (self.shares * of_rows).ravel(), self.count)


def _knots(trait: Trait, rows: float) -> Iterator[Array]:
    """At each resolution that so many independent rows can bear."""
    if len(distinct := np.unique(values := trait.values[~np.isnan(trait.values)].astype(float))) < 2:
        return
    if trait.kind == "labels":
        yield distinct
        return
    for count in (
        count for count in KNOTS[: 1 if trait.kind == "straight" else None] if rows >= ROWS_FOR_A_KNOT * count
    ):
        even = np.linspace(0, 1, count)
        yield np.arange(count + 1.0) if trait.kind == "circle" else np.unique(np.quantile(values, even))


@dataclass(frozen=True)
class _Errors:
    """Each has the variance floor + base * exp(its log factor)."""

    squares: Array
    base: Array
    floor: Array
    weight: float  # below 1 where neighbouring errors repeat one another
    df: float

    def height(self, log_factor: Array) -> float:
        variance = self.floor + self.base * np.exp(log_factor)
        return (
            -self.weight
            / 2
            * float((np.log(variance) + (self.df + 1) * np.log1p(self.squares / variance / self.df)).sum())
        )

    def fitted(self, placed: _Placed, others: Array, effect: Array) -> tuple[Array, float]:
        """A trait's effect at its knots, by Fisher scoring, and the log evidence with it."""
        for _ in range(STEPS):
            varying = self.base * np.exp((others + placed.read(effect)).clip(-WIDEST, WIDEST))
            share, ratio = varying / (self.floor + varying), self.squares / (self.floor + varying)
            score = self.weight / 2 * placed.gathered(share * ((self.df + 1) * ratio / (self.df + ratio) - 1))
            information = self.weight / 2 * placed.gathered(share**2) * self.df / (self.df + 3)
            effect = effect + ((score - effect / PRIOR_STD**2) / (information + PRIOR_STD**-2)).clip(-1.5, 1.5)
        occam = ((effect / PRIOR_STD) ** 2 + np.log1p(information * PRIOR_STD**2)).sum() / 2
        return effect, self.height((others + placed.read(effect)).clip(-WIDEST, WIDEST)) - occam


@dataclass(frozen=True)
class Spread:
    """The logarithm of a factor on the variance: a constant, and a curve in each trait that the evidence supports."""

    constant: float = 0.0
    curves: dict[str, Array] = field(default_factory=dict)  # each (2, K): its knots, and its values there

    @staticmethod
    def of(
        traits: dict[str, Trait], errors: Array, base: Array, floor: Array, tied: bool, weight: float = 1.0
    ) -> Spread:
        """A few large errors make no pattern, unless most rows are `tied` at one value and the few are all."""
        df, consistency = NORMAL if tied else HEAVY
        at = np.random.default_rng(0).permutation(len(errors))[:MOST_ROWS]
        traits = {name: replace(trait, values=trait.values[at]) for name, trait in traits.items()}
        weight = min(1.0, weight * len(errors) / len(at))
        if tied:  # the larger their kurtosis, the less the errors say of their variance
            ratio = errors**2 / (base + floor)
            weight *= min(1.0, 2 * ratio.mean() ** 2 / (ratio.var() + 1e-300))
        data = _Errors(consistency * errors[at] ** 2, base[at], floor[at], weight, df)
        placed = {"": _Placed.of(Trait(np.zeros(len(at)), ""), np.zeros(1))}  # the constant
        effects, knots = {"": np.zeros(1)}, {}

        def without(name: str | None) -> Array:
            return sum((placed[key].read(effects[key]) for key in effects if key != name), np.zeros(len(at)))

        def settle(names: Sequence[str]) -> None:
            for name in names:
                effects[name] = data.fitted(placed[name], without(name), effects[name])[0]

        def best_for(name: str) -> tuple[float, Array, Array]:
            others, tries = without(None), [(-np.inf, np.empty(0), np.empty(0))]
            for some in _knots(traits[name], data.weight * len(at)):
                effect, evidence = data.fitted(_Placed.of(traits[name], some), others, np.zeros(len(some)))
                tries.append((evidence - data.height(others.clip(-WIDEST, WIDEST)), some, effect))
            return max(tries, key=lambda tried: tried[0])

        settle([""])
        gains = {name: gain for name in traits if (gain := best_for(name)[0]) > -np.inf}
        needed = LEAST_GAIN + np.log(max(len(gains), 1))
        for name in sorted((name for name in gains if gains[name] > needed), key=lambda name: -gains[name]):
            gain, some, effect = best_for(name)  # beside those that came before it
            if gain > needed:
                knots[name], effects[name], placed[name] = some, effect, _Placed.of(traits[name], some)
        settle(list(effects) * SWEEPS if knots else [])
        return Spread(float(effects[""][0]), {name: np.stack([knots[name], effects[name]]) for name in knots})

    def __call__(self, traits: dict[str, Trait]) -> Array:
        effects = (_Placed.of(traits[name], knots).read(effect) for name, (knots, effect) in self.curves.items())
        return sum(effects, np.full(len(traits["task"].values), self.constant)).clip(-WIDEST, WIDEST)

    def follows(self, traits: dict[str, Trait]) -> str:
        return in_turn([traits[name].title for name in self.curves])

    def state(self) -> dict[str, Array]:
        return {"constant": np.array(self.constant)} | {f"curve/{name}": curve for name, curve in self.curves.items()}

    @staticmethod
    def restored(state: dict[str, Array]) -> Spread:
        return Spread(float(state["constant"]), section(state, "curve/"))
