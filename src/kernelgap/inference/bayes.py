"""Averaging over hyperparameters."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kernelgap.data import Truth
from kernelgap.hyperparameters import Values
from kernelgap.inference import metropolis
from kernelgap.inference.base import Inference, Work
from kernelgap.inference.diagnostics import mixing, note_on_mixing
from kernelgap.inference.latent_samplers import LEAPFROGS, Elliptical, Hamiltonian
from kernelgap.inference.mcem import monte_carlo_em
from kernelgap.inference.target import Target
from kernelgap.models.posterior import Posterior
from kernelgap.models.process import Process
from kernelgap.runtime.progress import progress

MIXED_R_HAT = 1.03
LATENT_R_HAT = 1.2  # from far shorter chains
SAMPLED_SECONDS = 15  # what predictions may cost, over all samples


@dataclass(frozen=True)
class Bayes(Inference):
    """Samples the hyperparameters until they have mixed or the budget of likelihoods is spent.

    A network's weights are optimised first, then held. A kernel with a latent function gets Monte Carlo EM,
    which `sampler` and `iterations` govern.

    Args:
        samples: Kept for predictions. None is 200, or as few as 32 on large data.
        ess: The effective sample size to reach, with an R-hat of at most 1.03.
        budget: The most likelihoods to spend.
        sampler: For a latent function: "hamiltonian", or the FKL poster's "elliptical".
        iterations: Of Monte Carlo EM. The second half gives the samples.

    >>> len(kg.fit(data, RBF(), inference=Bayes(samples=20)).samples()["lengthscale"])
    20
    """

    samples: int | None = None
    ess: int = 300
    budget: int = 20_000
    sampler: Literal["hamiltonian", "elliptical"] = "hamiltonian"
    iterations: int = 200

    def __post_init__(self) -> None:
        self._at_least(samples=1, ess=1, budget=1, iterations=16)

    def check(self, process: Process) -> None:
        """Every kernel and model can be sampled."""

    def _samples(self, process: Process) -> int:
        return self.samples or int(np.clip(SAMPLED_SECONDS / process.seconds(0, 1), 32, 200))

    def work(self, process: Process) -> Work:
        if process.latent:
            return Work(self.iterations * (LEAPFROGS + 2), self._samples(process))
        first = super().work(process).likelihoods
        return Work(first + min(self.budget, 120 * (first - 1)) / 3, self._samples(process))  # these need no gradient

    def run(self, process: Process, rng: np.random.Generator, truth: Truth | None = None) -> Posterior:
        samples, on_periods = self._samples(process), tuple[str, ...]()
        if process.latent:
            sampler = Hamiltonian(rng) if self.sampler == "hamiltonian" else Elliptical(rng)
            values, diagnostics = monte_carlo_em(process, sampler, self.iterations, samples)
            mixed, remedy = diagnostics["r_hat"] <= LATENT_R_HAT, "iterations"
        else:
            target = Target.of(process, rng)
            (values, diagnostics), on_periods = self._sample(target, samples, rng), target.notes
            mixed, remedy = not diagnostics or self._mixed(diagnostics), "budget"
        notes = () if mixed else (note_on_mixing(diagnostics, f"inference.{remedy}"),)
        mean_is_given = process.parts.mean.labels.keys() <= values.keys()
        if not diagnostics and not mean_is_given:  # with nothing else to sample, the mean is still uncertain
            values = values | {"noise_std": values["noise_std"].expand(samples, -1, -1)}
        return Posterior(process, process.with_mean(values, rng), diagnostics, notes + on_periods)

    def _mixed(self, diagnostics: dict[str, float]) -> bool:
        return diagnostics["r_hat"] <= MIXED_R_HAT and diagnostics["ess"] >= self.ess

    def _sample(self, target: Target, samples: int, rng: np.random.Generator) -> tuple[Values, dict[str, float]]:
        if not target.space.size:
            return target.space.fixed, {}
        history, each_round = [], metropolis.CHAINS * metropolis.STEPS
        with progress("Sampling", None) as advance:
            for trace in metropolis.rounds(target.log_density, target.modes[0], target.proposal, rng):
                history.append(trace)
                advance(each_round)
                chains = np.concatenate(history)
                chains = chains[len(chains) // 3 :]  # the proposal was still learning
                r_hat, ess = mixing(chains)
                diagnostics = {"r_hat": r_hat.max(), "ess": ess.min(), "likelihoods": len(history) * each_round}
                if diagnostics["likelihoods"] >= self.budget or (len(history) >= 3 and self._mixed(diagnostics)):
                    break
        draws = chains.transpose(1, 0, 2).reshape(-1, target.space.size)
        return target.values(draws[np.linspace(0, len(draws) - 1, samples).astype(int)]), diagnostics
