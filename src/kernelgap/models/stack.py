"""Many short tasks, each with inputs of its own."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.models.groups import Group, Moments, for_tasks
from kernelgap.observations import Array, Observations
from kernelgap.solvers import CACHE_SIZE, Terms
from kernelgap.solvers.dense import Cholesky, factor, whiten


class Stack(Group):
    """Tasks with as many rows each, factorised as one dense batch. A solver each would cost more than its work."""

    @cached_property
    def x(self) -> Tensor:
        """(tasks, N, D)"""
        return self.parts.tensor(np.stack([member.x for member in self.members]))

    @cached_property
    def _layout(self) -> tuple[Array, Array, list[Observations]]:
        y = np.stack([member.y for member in self.members])
        return y[..., None], np.array(self.tasks)[:, None, None], self.members

    @cached_property
    def gram(self) -> Callable[[Values], Tensor]:
        return self.parts.kernel.between(self.x, self.x)

    @property
    def footprint(self) -> int:
        return len(self.tasks) * len(self.series.x) ** 2

    def seconds(self, likelihoods: float, settings: float) -> float:
        each_task = 1e-5 + 3 * self.series.entry_seconds * len(self.series.x) ** 2
        return (likelihoods + 3 * settings) * len(self.tasks) * each_task

    @property
    def fixed_seconds(self) -> float:
        return 0.0

    def terms(self, values: Values) -> Terms:
        values = for_tasks(values, self.tasks)
        return Terms(*Cholesky.apply(self.gram(values), self.noise(values), self.targets(values)))

    def conditional(self, values: Values, term: str | None = None) -> Callable[[Observations], Moments]:
        values, whole = for_tasks(values, self.tasks), self.parts.kernel
        lower = factor(self.gram(values), self.noise(values))
        white = whiten(lower, self.targets(values))
        kernel, own = (whole, values) if term is None else (whole.parts[term], whole.values_of(term, values))
        own = {name: value for name, value in own.items() if name in kernel.hyperparameters}

        def of_block(rows: Observations) -> tuple[Tensor, Tensor]:
            member, x = np.searchsorted(self.tasks, rows.task), self.parts.tensor(rows.x)
            projected = whiten(lower[:, member], kernel.between(self.x[member], x[:, None])(own))
            variance = kernel.diagonal(x, own)[:, 0] - projected.square().sum((-2, -1))
            return (projected * white[:, member]).sum(-2), variance

        def moments(rows: Observations) -> Moments:
            step = max(1, 8 * CACHE_SIZE // lower[:, 0].numel())
            blocks = zip(*(of_block(rows[start : start + step]) for start in range(0, len(rows), step)), strict=True)
            return Moments(*(torch.cat(block, 1) for block in blocks))

        return moments
