"""A GP on given rows: the marginal likelihood that every inference method works with."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Values
from kernelgap.kernels import Kernel
from kernelgap.models.gp import GP
from kernelgap.models.grouping import grouped
from kernelgap.models.groups import Group, Parts, Solving
from kernelgap.models.mean import Levels, Mean, Regression
from kernelgap.models.tails import Tails, log_density
from kernelgap.models.warp import Warp
from kernelgap.observations import Array, Input, Observations, Scales
from kernelgap.runtime.resources import threads
from kernelgap.solvers import CACHE_SIZE, NEIGHBOURS, Terms, check_size

CPU = torch.device("cpu")
PATIENCE = 60.0
"""The seconds that exact algebra may take, by the solvers' own estimates, which are the same on any machine."""
SETTING_SECONDS = 3e-5  # however small the data


def batch_size(values: Values) -> int:
    return max(value.shape[0] for value in values.values())


def take(values: Values, settings: slice | Tensor | Array) -> Values:
    return {name: value[settings] if len(value) > 1 else value for name, value in values.items()}


@dataclass(frozen=True)
class Process:
    parts: Parts
    tails: Tails
    rows: Observations
    scales: Scales
    hyperparameters: dict[str, Hyperparameter]
    start: Values | None = None  # a fit to nearly the same rows, which spares the search

    @staticmethod
    def of(
        kernel: Kernel,
        model: GP,
        train: Observations,
        reach: Array | None = None,
        seed: int = 0,
        device: torch.device = CPU,
        inputs: tuple[Input, ...] = (),
        covariates: tuple[str, ...] = (),
    ) -> Process:
        """`reach` holds further inputs at which it must be valid. `inputs` and `covariates` describe x and z."""
        kernel, solving = model.transform(kernel, seed), Solving(model.solver, model.neighbours or NEIGHBOURS)
        if model.solver == "toeplitz" and (model.outliers or model.calibrate or model.noise == "varying"):
            solving = replace(solving, name="auto")  # these leave rows out, and the rest are not evenly spaced
        warp = None if model.warp is None or model.warp == "none" else Warp.of(model.warp, train)
        warped = warp.rows(train) if warp else train

        def standardised(levels: Levels) -> Process:
            scales = Scales.of(replace(warped, y=levels.standardised(warped)), reach, inputs)
            own = kernel.for_data(scales)
            own = own.with_buffers({name: buffer.to(device) for name, buffer in own.named_buffers().items()})
            declared = own.hyperparameters | model.declare(scales, float(warped.y.mean()))
            mean = Mean.of(scales, model.mean == "linear", covariates)
            own_kernels = any(hyperparameter.role == "latent" for hyperparameter in declared.values())
            parts = Parts(own, mean, model.noise_model, levels, solving, device, own_kernels, warp)
            return Process(parts, model.tails, train, scales, declared)

        # What the user says of a variance or the noise is in the data's units, so then the tasks keep theirs.
        process = standardised(levels := Levels.of(warped, own_units=True))
        in_units = [
            hyperparameter
            for name, hyperparameter in process.hyperparameters.items()
            if hyperparameter.amplitude or name == "noise_std"
        ]
        if any(found.by_user for found in in_units) and (levels.unit != 1).any():
            return standardised(Levels.of(warped, own_units=False))
        return process

    @property
    def kernel(self) -> Kernel:
        return self.parts.kernel

    @property
    def levels(self) -> Levels:
        return self.parts.levels

    @property
    def mean_is_constant(self) -> bool:
        """And inferred, with no bounds or prior."""
        return "mean" not in self.hyperparameters and not self.parts.mean.sloped

    def tensor(self, array: Array | float) -> Tensor:
        return self.parts.tensor(array)

    def on(self, rows: Observations) -> Process:
        return replace(self, rows=rows)

    def only(self, tasks: list[int]) -> Process:
        """These tasks, in sorted order, numbered from 0."""
        rows = self.rows[np.isin(self.rows.task, tasks)]
        rows = replace(rows, task=np.searchsorted(tasks, rows.task))
        warp = self.parts.warp and self.parts.warp.at(tasks)
        return replace(
            self,
            rows=rows,
            parts=replace(self.parts, levels=self.levels.only(tasks), mean=self.parts.mean.only(tasks), warp=warp),
        )

    def starts(self) -> Values:
        return {
            name: self.tensor(hyperparameter.starts[:1, None]) for name, hyperparameter in self.hyperparameters.items()
        }

    @cached_property
    def counts(self) -> Tensor:
        return self.tensor(np.bincount(self.rows.task))

    @cached_property
    def longest(self) -> int:
        return int(self.counts.max())

    @property
    def threaded_rows(self) -> int:
        """A filter runs on one thread, and torch's others would mostly wait on its small operations."""
        shares = (0.01 if group.kind.name == "state_space" else 1 for group in self.groups)
        return int(max(len(group.series.x) * share for group, share in zip(self.groups, shares, strict=True)))

    def threads(self) -> AbstractContextManager[None]:
        return threads(self.threaded_rows)

    @cached_property
    def latent(self) -> str | None:
        """The name of the vector that gives each task a kernel of its own, if there is one."""
        return next(
            (name for name, hyperparameter in self.hyperparameters.items() if hyperparameter.role == "latent"), None
        )

    @cached_property
    def groups(self) -> list[Group]:
        return grouped(self.parts, self.rows)

    def check_size(self) -> None:
        """Refuse a series that its solver cannot take, without solving anything."""
        for group in self.groups:
            check_size(group.kind, group.series)

    def seconds(self, likelihoods: float, settings: float = 0) -> float:
        return sum(group.seconds(likelihoods, settings) for group in self.groups)

    @cached_property
    def fixed_seconds(self) -> float:
        return sum(group.fixed_seconds for group in self.groups)

    @cached_property
    def batched_seconds(self) -> float:
        """For one more likelihood in a batch, with its gradient."""
        return self.seconds(1) - self.fixed_seconds + SETTING_SECONDS * len(self.groups)

    def solved(self, **choices: Any) -> Process:
        return replace(self, parts=replace(self.parts, solving=replace(self.parts.solving, **choices)))

    def affording(self, likelihoods: float, settings: float = 0) -> Process:
        """Exact, unless this much work would then take more than about a minute."""
        too_slow = self.parts.solving.exact and self.seconds(likelihoods, settings) > PATIENCE
        process = self.solved(exact=False) if too_slow else self
        process.check_size()
        return process

    @cached_property
    def footprint(self) -> int:
        return sum(group.footprint for group in self.groups)

    def batches(self, size: int) -> Iterator[slice]:
        """Slices of `size` settings, each as many as are quickest to evaluate at once."""
        step = max(1, CACHE_SIZE * (1 if self.parts.device == CPU else 256) // self.footprint)
        return (slice(start, start + step) for start in range(0, size, step))

    def terms(self, values: Values) -> Terms:
        """logdet (B, T) in the data's units, and quad (B, T, P + 1, P + 1) of the mean's basis and y."""
        if len(batches := list(self.batches(batch_size(values)))) == 1:
            return self._terms(values)
        return Terms(*map(torch.cat, zip(*(self._terms(take(values, batch)) for batch in batches), strict=True)))

    def _terms(self, values: Values) -> Terms:
        size, logdets, quads = batch_size(values), [], []
        for group in self.groups:
            logdet, quad = group.terms(values)
            logdets.append(logdet.expand(size, len(group.tasks)))
            quads.append(quad.expand(size, -1, -1, -1))
        logdet, quad = logdets[0], quads[0]
        if len(self.levels.unit) > 1 or self.levels.unit[0] != 1:
            order = np.argsort([task for group in self.groups for task in group.tasks])
            logdet = torch.cat(logdets, 1)[:, order] + 2 * self.counts * self.tensor(np.log(self.levels.unit))
            quad = torch.cat(quads, 1)[:, order]
        if self.parts.warp:
            at_zero, at_one = self._log_slopes
            logdet = logdet - 2 * torch.lerp(at_zero, at_one, self.parts.power(values)[..., 0])
        return Terms(logdet, quad)

    @cached_property
    def _log_slopes(self) -> Tensor:
        """(2, T): the warp's log Jacobian, which is linear in its power, at the powers 0 and 1."""
        assert self.parts.warp
        rows = self.rows
        ends = self.parts.warp.at(rows.task).of_arrays(rows.y, np.array([[1e-300], [1.0]]))[1]
        return self.tensor(np.array([np.bincount(rows.task, end) for end in ends]))

    def regression(self, values: Values) -> tuple[Tensor, Regression]:
        logdet, quad = self.terms(values)
        return logdet, Regression.of(quad, self.parts.mean.coefficients(values, self.levels))

    def residual_terms(self, values: Values, integrate: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """logdet, r' K^-1 r and the row count for r = y - mean, each (B, T).

        A mean that the values lack takes its best value or, with `integrate`, is integrated out under a flat prior.
        """
        logdet, regression = self.regression(values)
        residual = regression.solve()[1]
        if integrate and regression.size:
            return logdet + regression.precision.logdet(), residual, self.counts - regression.size
        return logdet, residual, self.counts

    def log_likelihood(self, values: Values, integrate: bool = False) -> Tensor:
        """(B, T), and NaN where the Gram matrix is singular."""
        return log_density(*self.residual_terms(values, integrate), self.tails.prior_df(values))

    def with_mean(self, values: Values, rng: np.random.Generator | None = None) -> Values:
        """Add each task's mean: its best value or, with `rng`, a draw from its posterior."""
        if self.parts.mean.labels.keys() <= values.keys():
            return values
        regression = self.regression(values)[1]
        best, residual = regression.solve()
        if rng is not None:
            root = torch.linalg.cholesky_ex(regression.precision)[0].mT
            normals = self.tensor(rng.standard_normal((*best.shape, 1)))
            error = torch.linalg.solve_triangular(root, normals, upper=True)[..., 0]
            if (df := self.tails.prior_df(values)) is not None:
                chi2 = rng.chisquare((df + self.counts - regression.size).expand_as(residual).cpu().numpy())
                error = error * ((df - 2 + residual) / self.tensor(chi2)).sqrt()[..., None]
            best = best + error
        return values | self.parts.mean.values(best, self.levels)
