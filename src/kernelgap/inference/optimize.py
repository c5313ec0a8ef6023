"""Type-II maximum likelihood."""

from dataclasses import dataclass

import numpy as np

from kernelgap.data import Truth
from kernelgap.inference.base import Inference, Work
from kernelgap.inference.modes import find_modes, notes_on_periods
from kernelgap.inference.space import Space
from kernelgap.models.posterior import Posterior
from kernelgap.models.process import Process


@dataclass(frozen=True)
class Optimize(Inference):
    """L-BFGS-B on the logarithms, from the kernel's own starts and the best of some random ones.

    It maximises the likelihood, times any prior that the user gave a `median` or `spread`.

    Args:
        starts: How many. None takes the kernel's own and one more.
        iterations: From each start. 0 keeps the best start as it is.

    >>> kg.fit(data, RBF(), inference=Optimize(starts=1)).diagnostics
    {'on_bound': 0}
    """

    starts: int | None = None
    iterations: int = 200

    def __post_init__(self) -> None:
        self._at_least(starts=1, iterations=0)

    def work(self, process: Process) -> Work:
        return Work(min(super().work(process).likelihoods, 1 + 2 * self.iterations), 1)

    def run(self, process: Process, rng: np.random.Generator, truth: Truth | None = None) -> Posterior:
        space = Space(process)
        modes, losses = (
            find_modes(space, rng, self.starts, self.iterations) if space.size else (space.starts, np.zeros(1))
        )
        notes = space.notes_on_bounds(modes[0]) + notes_on_periods(space, modes, losses)
        values = process.with_mean(space.values(process.tensor(modes[:1])))
        return Posterior(process, values, {"on_bound": len(space.on_bounds(modes[0]))}, notes)
