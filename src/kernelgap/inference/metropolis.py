"""Adaptive independence Metropolis for a handful of hyperparameters.

Proposals do not depend on the chain's state, so a whole round of them is one batch of likelihoods, with no gradient.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from kernelgap.inference.proposal import Proposal
from kernelgap.observations import Array

CHAINS = 8
STEPS = 64
MAX_COMPONENTS = 5


def _tempered(log_weights: Array, least: float) -> Array:
    """Importance weights, flattened until at least `least` points count."""

    def excess(power: float) -> float:
        return 1 / (softmax(power * log_weights) ** 2).sum() - least

    if excess(1) >= 0:
        return softmax(log_weights)
    return softmax(log_weights * (brentq(excess, 0, 1, xtol=1e-6) if excess(0) > 0 else 0.0))


def rounds(
    log_posterior: Callable[[Array], Array], start: Array, first: Proposal, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield rounds (STEPS, CHAINS, size) without end, refitting the proposal to all that has been drawn after each."""
    state = np.tile(start, (CHAINS, 1))
    height = np.repeat(log_posterior(start[None]), CHAINS)
    proposal, size = first, len(start)
    used: list[Proposal] = []
    pool, heights, cover = np.empty((0, size)), np.empty(0), np.empty(0)
    while True:
        points = proposal.draw(STEPS * CHAINS, rng)
        values = log_posterior(points)
        ratios, ratio = values - proposal.log_density(points), height - proposal.log_density(state)
        thresholds = np.log(rng.random(len(points)))
        trace = np.empty((STEPS, CHAINS, size))
        for step, at in enumerate(np.arange(len(points)).reshape(STEPS, CHAINS)):
            moved = thresholds[at] < ratios[at] - ratio
            taken = at[moved]
            state[moved], height[moved], ratio[moved] = points[taken], values[taken], ratios[taken]
            trace[step] = state
        yield trace

        # Each point is weighed against all proposals so far, as if it had come from their mixture.
        used.append(proposal)
        points, values = points[np.isfinite(values)], values[np.isfinite(values)]
        cover = np.concatenate(
            [
                np.logaddexp(cover, proposal.log_density(pool)),
                np.logaddexp.reduce([earlier.log_density(points) for earlier in used]),
            ]
        )
        pool, heights = np.concatenate([pool, points]), np.concatenate([heights, values])
        if len(pool) > 20 * size:
            weights = _tempered(heights - cover, 10 * size)
            kept = weights > 1e-3 / len(pool)
            components = int(np.clip(1 / (weights**2).sum() / (2 * size**2 + 10), 1, MAX_COMPONENTS))
            proposal = Proposal.fit(pool[kept], weights[kept] / weights[kept].sum(), components, rng).defended_by(first)
