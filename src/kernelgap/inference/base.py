from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from kernelgap.data import Truth
from kernelgap.errors import KernelgapError, SettingError
from kernelgap.models.posterior import Posterior
from kernelgap.models.process import Process


class Work(NamedTuple):
    """Roughly what a fit asks of its solvers."""

    likelihoods: float  # on all the rows, each with its gradient
    settings: int  # that predictions average over


class Inference(ABC):
    """Sees hyperparameters, priors and a likelihood, and returns one or many settings.

    >>> isinstance(Optimize(), Inference)
    True
    """

    def check(self, process: Process) -> None:
        """Refuse a combination that cannot work, before any fitting."""
        if process.latent:
            raise KernelgapError(
                "This kernel has a latent function, whose mode alone is overconfident. Use inference=bayes"
            )

    def work(self, process: Process) -> Work:
        """By default that of an optimisation which a pilot has started."""
        free = sum(declared.size for declared in process.hyperparameters.values() if not declared.held)
        return Work(min(5 + 2.5 * free, 300) if free else 1, 1)

    @abstractmethod
    def run(self, process: Process, rng: np.random.Generator, truth: Truth | None = None) -> Posterior:
        """`truth` is the process that drew the data, where that is known."""

    def _at_least(self, **least: int) -> None:
        for name, minimum in least.items():
            if (value := getattr(self, name)) is not None and value < minimum:
                raise SettingError(f"{name} must be at least {minimum}, not {value}")
