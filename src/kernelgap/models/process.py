"""A model and a kernel on given rows: the marginal likelihood that every inference method works with."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Values
from kernelgap.kernels import Kernel
from kernelgap.models.gp import GP, log_density
from kernelgap.observations import Array, Observations, Scales
from kernelgap.solvers import CACHE_SIZE, Solver, Terms, check_size, choose

MAX_GROUP_TASKS = 128
MAX_GROUP_NUMBERS = 2 * 10**7
MIN_ROWS_FOR_A_SCALE = 3
ROUNDING = 1e-13  # a constant series scatters about its computed mean by less than this


def batch_size(values: Values) -> int:
    return max(len(value) for value in values.values())


def take(values: Values, settings: slice | Tensor | Array) -> Values:
    return {name: value[settings] if len(value) > 1 else value for name, value in values.items()}


def for_tasks(values: Values, tasks: list[int]) -> Values:
    return {name: value[:, tasks] if value.shape[1] > 1 else value for name, value in values.items()}


@dataclass(frozen=True)
class Group:
    """Tasks with the same inputs, which one solver serves. Its targets are the mean's basis, then their y."""

    tasks: list[int]
    solver: Solver


@dataclass(frozen=True)
class Process:
    """Tasks are independent series. Solvers see each as (y - level) / scale."""

    kernel: Kernel
    model: GP
    scales: Scales
    rows: Observations
    level: Array  # (T,)
    scale: Array  # (T,)
    hyperparameters: dict[str, Hyperparameter]
    device: torch.device

    @staticmethod
    def of(
        kernel: Kernel,
        model: GP,
        train: Observations,
        reach: Array | None = None,
        seed: int = 0,
        device: torch.device | None = None,
    ) -> Process:
        """`reach` holds further inputs at which the process must be valid."""
        counts, device = np.bincount(train.task), device or torch.device("cpu")
        level = np.bincount(train.task, train.y) / counts
        centred = train.y - level[train.task]
        std = np.sqrt(np.bincount(train.task, centred**2) / counts)
        varies = std > ROUNDING * np.abs(level)

        def scaled_by(scale: Array) -> Process:
            scales = Scales.of(replace(train, y=centred * (varies / scale)[train.task]), reach)
            adapted = model.transform(kernel, seed).adapted(scales).to(device)
            hyperparameters = adapted.hyperparameters | model.declare(scales, float(train.y.mean()))
            return Process(adapted, model, scales, train, level, scale, hyperparameters, device)

        process, usable = scaled_by(np.ones_like(level)), varies & (counts >= MIN_ROWS_FOR_A_SCALE)
        # What the user says of a variance or the noise is in the data's units, so then the tasks keep theirs.
        in_units = [each for name, each in process.hyperparameters.items() if each.amplitude or name == "noise_std"]
        if usable.sum() < 2 or any(each.by_user for each in in_units):
            return process
        return scaled_by(np.where(usable, std / np.exp(np.log(std[usable]).mean()), 1.0))

    def on(self, rows: Observations) -> Process:
        return replace(self, rows=rows)

    def only(self, tasks: list[int]) -> Process:
        """These tasks, in sorted order, numbered from 0."""
        rows = self.rows[np.isin(self.rows.task, tasks)]
        rows = replace(rows, task=np.searchsorted(tasks, rows.task))
        return replace(self, rows=rows, level=self.level[tasks], scale=self.scale[tasks])

    def tensor(self, array: Array | float) -> Tensor:
        return torch.tensor(array, dtype=torch.float64, device=self.device)

    @cached_property
    def counts(self) -> Tensor:
        return self.tensor(np.bincount(self.rows.task))

    @cached_property
    def longest(self) -> int:
        return int(self.counts.max())

    @cached_property
    def latent(self) -> str | None:
        """The name of the vector that gives each task a kernel of its own, if there is one."""
        return next((name for name, each in self.hyperparameters.items() if each.role == "latent"), None)

    def basis(self, x: Array) -> Array:
        """(N, P): the functions that the mean is a sum of."""
        ones = np.ones((len(x), 1))
        return np.hstack([ones, (x - self.scales.centre) / self.scales.span]) if self.model.mean == "linear" else ones

    def row_noise(self, rows: Observations) -> Array:
        return (rows.y_err / self.scale[rows.task]) ** 2

    @cached_property
    def plan(self) -> list[tuple[type[Solver], list[Observations]]]:
        """Each group's solver and series. It refuses what is too large, and allocates nothing."""
        alike = defaultdict(list)
        for rows in self.rows.rows_by_task().values():
            series = self.rows[rows]
            alike[series.x.tobytes(), self.row_noise(series).tobytes()].append(series)
        plan = []
        for members in alike.values():
            first = members[0]
            solver = choose(self.kernel, first.x, self.row_noise(first), self.device, self.model.solver, len(members))
            check_size(solver, self.kernel, len(first), self.device)
            most = np.clip(MAX_GROUP_NUMBERS // len(first) ** (2 if self.latent else 1), 1, MAX_GROUP_TASKS)
            plan += [(solver, members[start : start + most]) for start in range(0, len(members), most)]
        return plan

    @cached_property
    def groups(self) -> list[Group]:
        groups = []
        for solver, members in self.plan:
            first, tasks = members[0], [int(series.task[0]) for series in members]
            y = (np.stack([series.y for series in members], 1) - self.level[tasks]) / self.scale[tasks]
            # Tasks that share a kernel share one factorisation too.
            targets = np.stack(
                [np.hstack([self.basis(first.x), each]) for each in np.hsplit(y, len(tasks) if self.latent else 1)]
            )
            groups.append(
                Group(tasks, solver(self.kernel, *map(self.tensor, (first.x, self.row_noise(first), targets))))
            )
        return groups

    @cached_property
    def footprint(self) -> int:
        return sum(group.solver.footprint * len(group.solver.targets) for group in self.groups)

    def batches(self, size: int) -> Iterator[slice]:
        """Slices of `size` settings, each as many as are quickest to evaluate at once."""
        step = max(1, CACHE_SIZE * (1 if self.device.type == "cpu" else 256) // self.footprint)
        return (slice(start, start + step) for start in range(0, size, step))

    def terms(self, values: Values) -> Terms:
        """logdet (B, T) in the data's units, and quad (B, T, P + 1, P + 1) of the basis and y."""
        parts = [self._terms(take(values, batch)) for batch in self.batches(batch_size(values))]
        return parts[0] if len(parts) == 1 else Terms(*map(torch.cat, zip(*parts, strict=True)))

    def _terms(self, values: Values) -> Terms:
        size, logdets, quads = batch_size(values), [], []
        for group in self.groups:
            logdet, quad = group.solver.terms(for_tasks(values, group.tasks))
            if quad.shape[1] < len(group.tasks):
                width = quad.shape[-1] - len(group.tasks)
                own = torch.tensor([[*range(width), width + k] for k in range(len(group.tasks))], device=self.device)
                quad = quad[:, 0, own[:, :, None], own[:, None, :]]
            logdets.append(logdet.expand(size, len(group.tasks)))
            quads.append(quad.expand(size, -1, -1, -1))
        if len(self.level) == 1 and self.scale[0] == 1:
            return Terms(logdets[0], quads[0])
        order = np.argsort([task for group in self.groups for task in group.tasks])
        return Terms(
            torch.cat(logdets, 1)[:, order] + 2 * self.counts * self.tensor(np.log(self.scale)),
            torch.cat(quads, 1)[:, order],
        )

    def coefficients(self, values: Values) -> Tensor:
        """The mean (B or 1, T, P) on the basis, as the solvers see it."""
        parts = [values["mean"] - self.tensor(self.level)[:, None]]
        if "mean_slope" in values:
            parts.append(values["mean_slope"] * self.tensor(self.scales.span))
        return torch.cat(parts, -1) / self.tensor(self.scale)[:, None]

    @staticmethod
    def _least_squares(quad: Tensor) -> tuple[Tensor, Tensor]:
        """The generalised least-squares coefficients (B, T, P), and their precision."""
        precision = quad[..., :-1, :-1]
        if precision.shape[-1] == 1:
            return quad[..., :1, 1] / precision[..., 0], precision
        # The ridge matters only where an input is constant, and leaves its slope at zero.
        precision = precision + 1e-12 * precision[..., :1, :1] * torch.eye(precision.shape[-1], device=quad.device)
        return torch.linalg.solve_ex(precision, quad[..., :-1, -1:])[0][..., 0], precision

    def residual_terms(self, values: Values, integrate: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """logdet, r' K^-1 r and the row count for r = y - mean, each (B, T).

        A mean that the values lack takes its best value or, with `integrate`, is integrated out under a flat prior.
        """
        logdet, quad = self.terms(values)
        if "mean" in values:
            beta = self.coefficients(values)
            weights = torch.cat([-beta, torch.ones_like(beta[..., :1])], -1)
            return logdet, (weights[..., None] * quad * weights[..., None, :]).sum((-2, -1)), self.counts
        beta, precision = self._least_squares(quad)
        residual = (quad[..., -1, -1] - (beta * quad[..., :-1, -1]).sum(-1)).clamp_min(0)
        if integrate:
            return logdet + precision.logdet(), residual, self.counts - beta.shape[-1]
        return logdet, residual, self.counts

    def log_likelihood(self, values: Values, integrate: bool = False) -> Tensor:
        """(B, T), and NaN where the Gram matrix is singular."""
        return log_density(*self.residual_terms(values, integrate), self.model.prior_df(values))

    def with_mean(self, values: Values, rng: np.random.Generator | None = None) -> Values:
        """Add each task's mean: its best value or, with `rng`, a draw from its posterior."""
        if "mean" in values:
            return values
        quad = self.terms(values).quad
        beta, precision = self._least_squares(quad)
        if rng is not None:
            root = torch.linalg.cholesky_ex(precision)[0].mT
            error = torch.linalg.solve_triangular(root, self.tensor(rng.standard_normal((*beta.shape, 1))), upper=True)[
                ..., 0
            ]
            if (df := self.model.prior_df(values)) is not None:
                residual = quad[..., -1, -1] - (beta * quad[..., :-1, -1]).sum(-1)
                chi2 = rng.chisquare((df + self.counts - beta.shape[-1]).expand_as(residual).cpu().numpy())
                error = error * ((df - 2 + residual) / self.tensor(chi2)).sqrt()[..., None]
            beta = beta + error
        beta = beta * self.tensor(self.scale)[:, None]
        slope = {"mean_slope": beta[..., 1:] / self.tensor(self.scales.span)} if beta.shape[-1] > 1 else {}
        return values | {"mean": beta[..., :1] + self.tensor(self.level)[:, None]} | slope
