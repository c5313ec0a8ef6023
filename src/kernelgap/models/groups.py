"""Tasks in groups, each of which one call to a solver serves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels import Kernel
from kernelgap.models.mean import Levels, Mean
from kernelgap.models.noise import Noise
from kernelgap.observations import Observations
from kernelgap.solvers import Series, Solver, SolverName, Terms


def for_tasks(values: Values, tasks: list[int]) -> Values:
    return {name: value[:, tasks] if value.shape[1] > 1 else value for name, value in values.items()}


class Moments(NamedTuple):
    """What the training rows say of M new ones."""

    projected: Tensor  # (B, M, P + 1): k' K^-1 applied to the mean's basis, then to y
    variance: Tensor  # (B, M)


@dataclass(frozen=True)
class Solving:
    """What decides each group's solver."""

    name: SolverName
    neighbours: int
    exact: bool = True
    guide: Values | None = None


@dataclass(frozen=True)
class Parts:
    """What every group of a process has in common."""

    kernel: Kernel
    mean: Mean
    noise: Noise
    levels: Levels
    solving: Solving
    device: torch.device
    own_kernels: bool  # whether each task has values of its own

    def tensor(self, array: np.ndarray | float) -> Tensor:
        return torch.tensor(array, dtype=torch.float64, device=self.device)

    def known_variance(self, rows: Observations) -> np.ndarray:
        return (rows.y_err / self.levels.unit[rows.task]) ** 2

    def series(self, members: list[Observations]) -> Series:
        first, solving = members[0], self.solving
        even_noise = np.ptp(self.known_variance(first)) == 0
        return Series(self.kernel, first.x, even_noise, self.device, len(members), solving.neighbours, solving.guide)


class Group:
    """Tasks with the same inputs. Unless each has a kernel of its own, they share one factorisation too.

    Nothing large is allocated until it is used.
    """

    def __init__(self, parts: Parts, members: list[Observations], series: Series, solver: type[Solver]) -> None:
        self.parts, self.members, self.series, self.kind = parts, members, series, solver
        self.tasks = [int(member.task[0]) for member in members]

    @cached_property
    def solver(self) -> Solver:
        return self.kind.of(self.series)

    @cached_property
    def targets(self) -> Tensor:
        """(1, N, P + tasks), or (tasks, N, P + 1) where each has its own kernel: the mean's basis, then y."""
        levels, basis = self.parts.levels, self.parts.mean.basis(self.members[0])
        y = (np.stack([member.y for member in self.members], 1) - levels.level[self.tasks]) / levels.unit[self.tasks]
        columns = np.hsplit(y, len(self.tasks) if self.parts.own_kernels else 1)
        return self.parts.tensor(np.stack([np.hstack([basis, column]) for column in columns]))

    @cached_property
    def _known(self) -> Tensor:
        known = self.parts.known_variance(self.members[0])
        return self.parts.tensor(known[:1] if self.series.even_noise else known)

    @property
    def footprint(self) -> int:
        return self.solver.footprint * len(self.targets)

    def seconds(self, likelihoods: float, settings: int) -> float:
        """Roughly, for so many likelihoods with their gradients, and to predict every row from so many settings."""
        once = likelihoods * self.kind.seconds(self.series) + settings * self.kind.predicting_seconds(self.series)
        return once * (len(self.tasks) if self.parts.own_kernels else 1)

    def noise(self, values: Values) -> Tensor:
        return self.parts.noise.variance(values, self._known)

    def terms(self, values: Values) -> Terms:
        """logdet (B or 1, tasks or 1), and quad (B or 1, tasks, P + 1, P + 1)."""
        values = for_tasks(values, self.tasks)
        logdet, quad = self.solver.terms(values, self.noise(values), self.targets)
        if quad.shape[1] == len(self.tasks):
            return Terms(logdet, quad)
        width = quad.shape[-1] - len(self.tasks)
        own = torch.tensor([[*range(width), width + k] for k in range(len(self.tasks))], device=quad.device)
        return Terms(logdet, quad[:, 0, own[:, :, None], own[:, None, :]])

    def conditional(self, values: Values, term: str | None = None) -> Callable[[Observations], Moments]:
        values = for_tasks(values, self.tasks)
        conditional = self.solver.conditional(values, self.noise(values), self.targets, term)

        def moments(rows: Observations) -> Moments:
            if len(self.tasks) == 1:
                return Moments(*(moment[:, 0] for moment in conditional(self.parts.tensor(rows.x))))
            x, where = np.unique(rows.x, axis=0, return_inverse=True)
            mean, variance = conditional(self.parts.tensor(x))
            member = np.searchsorted(self.tasks, rows.task)
            if self.parts.own_kernels:
                return Moments(mean[:, member, where], variance[:, member, where])
            width = mean.shape[-1] - len(self.tasks)
            y = mean[:, 0, where, width + member]
            return Moments(torch.cat([mean[..., :width][:, 0, where], y[..., None]], -1), variance[:, 0, where])

        return moments
