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
from kernelgap.models.warp import POWER, Warp
from kernelgap.observations import Array, Observations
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
    warp: Warp | None = None

    def tensor(self, array: Array | float) -> Tensor:
        return torch.tensor(array, dtype=torch.float64, device=self.device)

    def known_variance(self, rows: Observations) -> Array:
        return (rows.y_err / self.levels.unit[rows.task]) ** 2

    def noise_key(self, rows: Observations) -> Array:
        """(N, K): rows that agree in this have the same noise, at any hyperparameters."""
        known = self.known_variance(rows)
        return np.column_stack([known, self.noise.factors(rows), *([known * rows.y] if self.warp else [])])

    def series(self, members: list[Observations]) -> Series:
        first, solving = members[0], self.solving
        even_noise = not np.ptp(self.noise_key(first), axis=0).any()
        return Series(self.kernel, first.x, even_noise, self.device, len(members), solving.neighbours, solving.guide)

    def power(self, values: Values) -> Tensor:
        """The warp's, (B or 1, 1, 1)."""
        assert self.warp
        return values[POWER] if POWER in values else self.tensor(self.warp.power[:1, None, None])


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
    def _layout(self) -> tuple[Array, Array, list[Observations]]:
        """y (G, N, C) and its tasks (G, 1, C), for G systems with C series each; then each system's rows."""
        y, tasks = np.stack([member.y for member in self.members]), np.array(self.tasks)
        if self.parts.own_kernels:
            return y[..., None], tasks[:, None, None], self.members[:1]
        return y.T[None], tasks[None, None], self.members[:1]

    @cached_property
    def _of_rows(self) -> tuple[Tensor, Tensor, Tensor]:
        """The mean's basis (G or 1, N, P), and the known variances and the noise's factors (G or 1, N or 1)."""
        parts, systems = self.parts, self._layout[2]
        rows = Observations.joined(systems)
        arrays = parts.mean.basis(rows), parts.known_variance(rows), parts.noise.factors(rows)
        basis, known, factors = (parts.tensor(array).unflatten(0, (len(systems), -1)) for array in arrays)
        even = self.series.even_noise and len(systems) == 1
        return (basis, known[:, :1], factors[:, :1]) if even else (basis, known, factors)

    def _warped(self, values: Values) -> tuple[Tensor, Tensor]:
        """(B or 1, G, N, C): y on the GP's scale, and the logarithm of the warp's slope there."""
        y, tasks, _ = self._layout
        assert self.parts.warp
        return self.parts.warp.at(tasks).forward(self.parts.tensor(y), self.parts.power(values)[..., None])

    def _beside_basis(self, y: Tensor) -> Tensor:
        level, unit = (self.parts.tensor(of_task[self._layout[1]]) for of_task in vars(self.parts.levels).values())
        return torch.cat([self._of_rows[0].expand(*y.shape[:-1], -1), (y - level) / unit], -1)

    @cached_property
    def _fixed_targets(self) -> Tensor:
        return self._beside_basis(self._warped({})[0][0] if self.parts.warp else self.parts.tensor(self._layout[0]))

    def targets(self, values: Values) -> Tensor:
        """(..., G, N, P + C): the mean's basis, then y."""
        return self._beside_basis(self._warped(values)[0]) if POWER in values else self._fixed_targets

    @property
    def footprint(self) -> int:
        return self.solver.footprint * (len(self.tasks) if self.parts.own_kernels else 1)

    def seconds(self, likelihoods: float, settings: float) -> float:
        """Roughly, for so many likelihoods with their gradients, and to predict every row from so many settings."""
        once = likelihoods * self.kind.seconds(self.series) + settings * self.kind.predicting_seconds(self.series)
        return once * (len(self.tasks) if self.parts.own_kernels else 1)

    @property
    def fixed_seconds(self) -> float:
        """The part of those that a batch of settings pays once."""
        return self.kind.fixed_seconds(self.series)

    def noise(self, values: Values) -> Tensor:
        _, known, factors = self._of_rows
        if self.parts.warp and known.any():
            known = known * (2 * self._warped(values)[1][..., : known.shape[-1], 0]).exp()
        return self.parts.noise.variance(values, known, factors)

    def terms(self, values: Values) -> Terms:
        """logdet (B or 1, tasks or 1), and quad (B or 1, tasks, P + 1, P + 1)."""
        values = for_tasks(values, self.tasks)
        logdet, quad = self.solver.terms(values, self.noise(values), self.targets(values))
        if quad.shape[1] == len(self.tasks):
            return Terms(logdet, quad)
        width = quad.shape[-1] - len(self.tasks)
        own = torch.tensor([[*range(width), width + k] for k in range(len(self.tasks))], device=quad.device)
        return Terms(logdet, quad[:, 0, own[:, :, None], own[:, None, :]])

    def conditional(self, values: Values, term: str | None = None) -> Callable[[Observations], Moments]:
        values = for_tasks(values, self.tasks)
        conditional = self.solver.conditional(values, self.noise(values), self.targets(values), term)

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
