"""Fits that are made of another fit."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from kernelgap.methods.base import Fitted, Method
from kernelgap.models.distributions import Distribution
from kernelgap.observations import Array, Observations

SUREST = 1e-10  # the most extreme level that a cdf is trusted with


class Wrapping(Fitted):
    """Says what the fit inside it says, but for what a subclass changes."""

    def __init__(self, method: Method, inner: Fitted) -> None:
        super().__init__(method, inner.training, inner.seed)
        self.inner = inner
        self.notes, self.findings = inner.notes, inner.findings
        self.diagnostics, self.tags = inner.diagnostics, dict(inner.tags)
        self.rows_at_once = inner.rows_at_once

    @abstractmethod
    def condition(self, rows: Observations) -> Fitted: ...

    def distribution(self, rows: Observations) -> Distribution:
        return self.inner.distribution(rows)

    def sample(self, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        return self.inner.sample(rows, count, rng)

    def log_joint(self, rows: Observations) -> tuple[float, Array] | None:
        return self.inner.log_joint(rows)

    def log_evidence(self) -> Array | None:
        return self.inner.log_evidence()

    def state(self) -> dict[str, Array]:
        return self.inner.state()

    def components(self, rows: Observations) -> dict[str, tuple[int, Distribution]]:
        return self.inner.components(rows)

    def on_own_scale(self, rows: Observations) -> Observations:
        return self.inner.on_own_scale(rows)

    @property
    def core(self) -> Fitted:
        return self.inner.core

    def periods(self) -> dict[str, float]:
        return self.inner.periods()

    def outliers(self) -> Array:
        return self.inner.outliers()

    def samples(self) -> dict[str, Array]:
        return self.inner.samples()

    @property
    def hyperparameters(self) -> dict[str, float]:
        return self.inner.hyperparameters

    def intervals(self) -> dict[str, tuple[float, float]]:
        return self.inner.intervals()


class Reshaping(Wrapping):
    """Gives each row another distribution, and keeps the dependence between rows: the inner fit is its copula."""

    def sample(self, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        draws = self.inner.sample(rows, count, rng)
        for block, own in self.distributions(rows):
            plain = self.inner.distribution(rows[block])
            for draw in draws[block].T:
                level = plain.cdf(draw) * np.where(draw == plain.floor, rng.random(len(draw)), 1)
                draw[:] = own.quantile(level.clip(SUREST, 1 - SUREST))
        return draws

    def log_joint(self, rows: Observations) -> tuple[float, Array] | None:
        matching, stretch = np.empty((2, len(rows)))
        for block, own in self.distributions(rows):
            plain, y = self.inner.distribution(rows[block]), rows.y[block]
            matching[block] = np.where(y <= own.floor, y, plain.quantile(own.cdf(y).clip(SUREST, 1 - SUREST)))
            stretch[block] = own.log_prob(y) - plain.log_prob(matching[block])
        if (joint := self.inner.log_joint(replace(rows, y=matching))) is None:
            return None
        together, by_task = joint
        return together + stretch.sum(), by_task + np.bincount(rows.task, stretch, len(by_task))
