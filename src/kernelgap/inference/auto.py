"""Averaging over hyperparameters, at about the cost of optimising them."""

from dataclasses import dataclass, replace

import numpy as np

from kernelgap.data import Truth
from kernelgap.errors import SettingError
from kernelgap.inference.base import Inference, Work
from kernelgap.inference.bayes import Bayes
from kernelgap.inference.importance import Pool, effective_size
from kernelgap.inference.modes import PLAIN
from kernelgap.inference.pilot import fitted_part
from kernelgap.inference.target import Target
from kernelgap.models.posterior import Posterior
from kernelgap.models.process import Process
from kernelgap.observations import Array

ROUND, MOST_ROUNDS = 384, 4
FEWEST_DRAWS = 24
FEWEST_SAMPLES, MOST_SAMPLES = 8, 100
MOST_PREDICTIONS = 100_000  # rows times samples; the more rows, the less the samples differ
PREDICTING = 3  # a setting's predictions, joint densities and plots, in likelihoods with their gradients


@dataclass(frozen=True)
class AutoInference(Inference):
    """Finds the posterior's modes, then samples around them by importance for as long again as that took.

    Small data gets 1,536 draws. Where even a few would double the cost, the data leave little doubt, and the mode
    stands alone. The mean is integrated out exactly. A kernel with a latent function gets `Bayes`.

    Args:
        samples: Kept for predictions. None is 100, or as many as are affordable. 1 keeps the mode.
        seconds: What sampling may cost in any case, by the solvers' estimates and never by a clock.
        rows: Beyond about so many, the hyperparameters are fitted on a part of the rows. Predictions use them all.

    >>> len(kg.fit(data, RBF(), inference=AutoInference()).samples()["lengthscale"])
    100
    """

    samples: int | None = None
    seconds: float = 0.15
    rows: int | None = None

    def __post_init__(self) -> None:
        self._at_least(samples=1, rows=100)
        if not 0 <= self.seconds < np.inf:
            raise SettingError(f"seconds must be zero or more, not {self.seconds}")

    def check(self, process: Process) -> None:
        """Every kernel and model can be sampled."""

    def work(self, process: Process) -> Work:
        if process.latent:
            return Bayes(self.samples).work(process)
        share = min(1.0, (self.rows or np.inf) / process.longest)
        return Work(1 + 1.7 * share * super().work(process).likelihoods, self.samples or 1)

    def run(self, process: Process, rng: np.random.Generator, truth: Truth | None = None) -> Posterior:
        if process.latent:
            return Bayes(self.samples).run(process, rng)
        target = Target.of(fitted_part(process, self.rows), rng)
        affordable = max(self.seconds, target.seconds) / process.batched_seconds
        most = np.clip(MOST_PREDICTIONS / len(process.rows), FEWEST_SAMPLES, MOST_SAMPLES)
        samples = self.samples or int(min(affordable / PREDICTING, most))
        draws = max((affordable - target.modes.size) / PLAIN, 3 * (self.samples or 0))  # the curvatures cost some
        points, diagnostics = target.modes[:1], dict[str, float]()
        if target.space.size and samples >= (2 if self.samples else FEWEST_SAMPLES) and draws >= FEWEST_DRAWS:
            points, diagnostics = _resampled(target, int(draws), samples, rng)
        return replace(target.posterior(process, points, diagnostics), fitted_rows=self.rows)


def _resampled(target: Target, draws: int, samples: int, rng: np.random.Generator) -> tuple[Array, dict[str, float]]:
    pool, rounds = Pool(target.proposal), int(np.clip(draws // ROUND, 1, MOST_ROUNDS))
    # Far below the mode lies none of the posterior's mass, and flattened weights must not bring it back.
    lowest = target.log_density(target.modes[:1])[0] - 12 - 1.5 * target.space.size
    for number in range(rounds):
        if number:
            pool.adapt(rng)
        heights = target.log_density(points := pool.proposal.draw(min(draws, ROUND), rng))
        pool.add(points, np.where(heights > lowest, heights, -np.inf))
    if len(pool.points) < FEWEST_SAMPLES:
        return target.modes[:1], {}
    weights = pool.weights(min(len(pool.points) / 4, samples / 4))
    picked = np.searchsorted(weights.cumsum(), (np.arange(samples) + rng.random()) / samples * weights.sum())
    return pool.points[picked], {"ess": effective_size(pool.weights(1)), "likelihoods": rounds * min(draws, ROUND)}
