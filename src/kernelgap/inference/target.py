"""The posterior over hyperparameters, as samplers see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from kernelgap.hyperparameters import Values
from kernelgap.inference.laplace import curvature
from kernelgap.inference.modes import find_modes, loss_of, notes_on_periods
from kernelgap.inference.proposal import Proposal
from kernelgap.inference.space import Space
from kernelgap.models.posterior import Posterior
from kernelgap.models.process import Process
from kernelgap.observations import Array

WIDEST = 2.5  # a first proposal's standard deviation, in factors of e
INFLATION = 1.5  # of its variance


@dataclass(frozen=True)
class Target:
    """What an `Inference` works on. A point is the free hyperparameters as one vector without units.

    >>> class Mode(Inference):
    ...     def run(self, process, rng, truth=None):
    ...         target = Target.of(process, rng)
    ...         return target.posterior(process, target.modes[:1])
    >>> len(kg.fit(data, RBF(), inference=Mode()).predict([70.0]))
    1
    """

    space: Space
    modes: Array  # best first
    notes: tuple[str, ...]
    seconds: float  # that finding them took, by the solvers' own estimates

    @staticmethod
    def of(process: Process, rng: np.random.Generator) -> Target:
        """A network's weights are optimised, then held."""
        space = Space(process)
        if not space.size:
            return Target(space, space.starts, (), 0.0)
        modes, losses = find_modes(space, rng, bayesian=True)
        notes = notes_on_periods(space, modes, losses)
        if space.plain.all():
            return Target(space, modes, notes, space.seconds)
        best = space.values(process.tensor(modes[:1]))
        weights = {name: best[name] for name, declared in space.free.items() if declared.role == "weights"}
        return Target(Space(process, weights), modes[:1, space.plain], notes, space.seconds)

    def values(self, points: Array) -> Values:
        return self.space.values(self.space.process.tensor(points))

    def posterior(self, process: Process, points: Array, diagnostics: dict[str, float] | None = None) -> Posterior:
        """An even mixture over these points (B, size), with the mean integrated out."""
        notes = self.notes + self.space.notes_on_bounds(self.modes[0])
        return Posterior(process, process.with_mean(self.values(points)), diagnostics or {}, notes, integrated=True)

    def log_density(self, points: Array) -> Array:
        """Up to a constant. The mean is integrated out."""
        space, process = self.space, self.space.process
        inside = ((points >= space.bounds[0]) & (points <= space.bounds[1])).all(1)
        heights = np.full(len(points), -np.inf)
        if inside.any():
            losses = loss_of(space, process, bayesian=True)(process.tensor(points[inside]))
            heights[inside] = -len(process.rows) * losses.cpu().numpy()
        return np.where(np.isfinite(heights), heights, -np.inf)

    @cached_property
    def _laplace(self) -> tuple[Array, Array]:
        """At each mode, the posterior's covariance, and the logarithm of its mass."""
        space, covariances, masses = self.space, [], []
        loss, rows = loss_of(space, space.process, bayesian=True), len(space.process.rows)
        for mode in self.modes:
            eigenvalues, axes, at_mode = curvature(space, loss, mode)
            widest = axes.T**2 @ np.minimum(WIDEST * space.broadest, np.ptp(space.bounds, axis=0))
            variances = 1 / np.maximum(eigenvalues, widest**-2)
            covariances.append((axes * variances) @ axes.T)
            masses.append(np.log(2 * np.pi * variances).sum() / 2 - rows * at_mode)
        return np.array(covariances), np.array(masses)

    @property
    def proposal(self) -> Proposal:
        """A component at each mode, a little wider than the posterior is there."""
        covariances, masses = self._laplace
        weights = softmax(masses) + 0.05 * (masses > masses.max() - 10) + 1e-12
        roots = np.linalg.cholesky(INFLATION * covariances + 1e-12 * np.eye(self.space.size))
        return Proposal(weights / weights.sum(), self.modes, roots)

    @property
    def log_evidence(self) -> float:
        """By Laplace's approximation. It compares kernels on the same rows and mean."""
        process = self.space.process
        units = len(process.rows) * np.log(process.scales.y_std)
        return float(logsumexp(self._laplace[1]) - units - self.space.log_prior_mass)
