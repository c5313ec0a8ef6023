from abc import ABC, abstractmethod

import numpy as np

from kernelgap.data import Dataset
from kernelgap.errors import KernelgapError, SettingError
from kernelgap.models import Process
from kernelgap.posterior import Posterior


class Inference(ABC):
    """Sees hyperparameters, priors and a likelihood, and returns one or many settings."""

    def check(self, process: Process, data: Dataset) -> None:
        """Refuse a combination that cannot work, before any fitting."""
        if process.latent:
            raise KernelgapError(
                "This kernel has a latent function, whose mode alone is overconfident. Use inference=bayes"
            )

    @abstractmethod
    def run(self, process: Process, data: Dataset, rng: np.random.Generator) -> Posterior: ...

    def _at_least(self, **least: int) -> None:
        for name, minimum in least.items():
            if (value := getattr(self, name)) is not None and value < minimum:
                raise SettingError(f"{name} must be at least {minimum}, not {value}")
