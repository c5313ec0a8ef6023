"""Adaptive independence Metropolis for a handful of hyperparameters.

Proposals do not depend on the chain's state, so a whole round of them is one batch of likelihoods, with no gradient.
"""

from collections.abc import Callable, Iterator

import numpy as np

from kernelgap.inference.importance import Pool
from kernelgap.inference.proposal import Proposal
from kernelgap.observations import Array

CHAINS = 8
STEPS = 64


def rounds(
    log_posterior: Callable[[Array], Array], start: Array, first: Proposal, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield rounds (STEPS, CHAINS, size) without end, refitting the proposal to all that has been drawn after each."""
    state = np.tile(start, (CHAINS, 1))
    height = np.repeat(log_posterior(start[None]), CHAINS)
    pool, size = Pool(first), len(start)
    while True:
        proposal = pool.proposal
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
        pool.add(points, values)
        pool.adapt(rng)
