"""Adaptive multiple importance sampling (Cornuet, Marin, Mira and Robert)."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from kernelgap.inference.proposal import Proposal
from kernelgap.observations import Array

MAX_COMPONENTS = 5


def effective_size(weights: Array) -> float:
    return 1 / float((weights**2).sum())


class Pool:
    """Every point so far, weighed against all proposals so far, as if it had come from their mixture."""

    def __init__(self, first: Proposal) -> None:
        self.first = self.proposal = first
        self.used: list[Proposal] = []
        self.points, self.heights, self.cover = np.empty((0, first.means.shape[1])), np.empty(0), np.empty(0)

    def add(self, points: Array, heights: Array) -> None:
        """A round that was drawn from `proposal`, with its log posterior densities."""
        self.used.append(self.proposal)
        points, heights = points[np.isfinite(heights)], heights[np.isfinite(heights)]
        of_old = np.logaddexp(self.cover, self.proposal.log_density(self.points))
        self.cover = np.r_[of_old, np.logaddexp.reduce([earlier.log_density(points) for earlier in self.used])]
        self.points, self.heights = np.concatenate([self.points, points]), np.r_[self.heights, heights]

    def weights(self, least: float) -> Array:
        """Flattened until at least `least` points count."""
        log_weights = self.heights - self.cover

        def excess(power: float) -> float:
            return effective_size(softmax(power * log_weights)) - least

        if excess(1) >= 0:
            return softmax(log_weights)
        return softmax(log_weights * (brentq(excess, 0, 1, xtol=1e-6) if excess(0) > 0 else 0.0))

    def adapt(self, rng: np.random.Generator) -> None:
        """Fit the proposal to the points, once there are enough."""
        count, size = self.points.shape
        if count > 20 * size:
            weights = self.weights(10 * size)
            kept = weights > 1e-3 / count
            components = int(np.clip(effective_size(weights) / (2 * size**2 + 10), 1, MAX_COMPONENTS))
            fitted = Proposal.fit(self.points[kept], weights[kept] / weights[kept].sum(), components, rng)
            self.proposal = fitted.defended_by(self.first)
