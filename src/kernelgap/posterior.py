"""The posterior: an even mixture over settings of the hyperparameters, of which there may be one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from kernelgap.errors import KernelgapError
from kernelgap.hyperparameters import Values
from kernelgap.models.gp import log_density
from kernelgap.models.process import Process, batch_size, for_tasks, take
from kernelgap.observations import Array, Observations
from kernelgap.predictive import TAIL, Predictive
from kernelgap.resources import threads
from kernelgap.solvers import Conditional

NUMBERS_AT_ONCE = 4 * 10**6
MAX_KEPT_NUMBERS = 2 * 10**7
SINGULAR = (
    "The Gram matrix is singular at these hyperparameters, and kernelgap adds no jitter. "
    "Give a larger model.noise_std, or null to infer it"
)


@dataclass(frozen=True)
class Posterior:
    process: Process
    values: Values  # each (B or 1, T or 1, size), with the mean
    diagnostics: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what the user should know before trusting the fit
    curve: pd.DataFrame | None = None  # every metric against lengthscale, after a grid search
    saw_test_data: bool = False

    def __len__(self) -> int:
        return batch_size(self.values)

    def only(self, tasks: list[int]) -> Posterior:
        return Posterior(self.process.only(tasks), for_tasks(self.values, tasks))

    def given(self, rows: Observations) -> Posterior:
        """The same hyperparameters with further values, which replace the training rows at their inputs."""
        train = self.process.rows
        inputs = [pd.MultiIndex.from_arrays([each.task, *each.x.T]) for each in (train, rows)]
        self.process.kernel.check_inputs(self.process.tensor(rows.x))
        posterior = Posterior(self.process.on(train[~inputs[0].isin(inputs[1])] + rows), self.values)
        if not np.isfinite(posterior.log_marginal()).all():
            raise KernelgapError(SINGULAR)
        return posterior

    @cached_property
    def typical_y_err(self) -> Array:
        """For each task, what stands in for an unknown `y_err`: the training rows' root mean square.

        The largest twentieth are capped, so that one wild error does not widen every interval.
        """
        train = self.process.rows
        if not train.y_err.any():
            return np.zeros(len(self.process.level))
        cap = pd.Series(train.y_err).groupby(train.task).quantile(0.95, "lower").to_numpy()
        return np.sqrt(np.bincount(train.task, np.minimum(train.y_err, cap[train.task]) ** 2) / np.bincount(train.task))

    def with_y_err(self, rows: Observations) -> Observations:
        unknown = np.isnan(rows.y_err)
        return (
            replace(rows, y_err=np.where(unknown, self.typical_y_err[rows.task], rows.y_err)) if unknown.any() else rows
        )

    def samples(self, held: bool = True) -> dict[str, Array]:
        """Each hyperparameter's value (B,) in every setting. Those of a vector are called `name.0`, `name.1`, ..."""
        samples: dict[str, Array] = {}
        for name, value in self.values.items():
            declared = self.process.hyperparameters.get(name)
            if declared is None or (declared.role == "plain" and (held or not declared.held)):
                columns = np.median(value.expand(len(self), -1, -1).cpu().numpy(), axis=1).T
                samples |= {
                    name if len(columns) == 1 else f"{name}.{index}": each for index, each in enumerate(columns)
                }
        return samples

    @property
    def hyperparameters(self) -> dict[str, float]:
        """Posterior medians, in the data's units."""
        return {name: float(np.median(each)) for name, each in self.samples().items()}

    @cached_property
    def _trained(self) -> tuple[Tensor, Tensor, Tensor]:
        with threads(self.process.longest):
            return self.process.residual_terms(self.values)

    @cached_property
    def _tails(self) -> tuple[Tensor | None, Tensor]:
        return self.process.model.predictive_tails(self.values, *self._trained[1:])

    def log_marginal(self) -> Array:
        """log p(training y) for each setting and task, (B, T)."""
        return log_density(*self._trained, self.process.model.prior_df(self.values)).cpu().numpy()

    def log_joint(self, rows: Observations) -> Array:
        """log p(y of these rows, together | training y), (B, T): the difference of two likelihoods."""
        both = self.process.on(self.process.rows + rows)
        with threads(both.longest):
            logdet, quad, count = (a - b for a, b in zip(both.residual_terms(self.values), self._trained, strict=True))
        df, inflation = self._tails
        return log_density(logdet + count * inflation.log(), quad / inflation, count, df).cpu().numpy()

    @cached_property
    def _kept(self) -> dict[tuple[int, int], Conditional]:
        return {}

    def _conditional(self, group: int, batch: slice) -> Conditional:
        """Factorisations are kept for later predictions, while they fit in memory."""
        if (group, batch.start) in self._kept:
            return self._kept[group, batch.start]
        members = self.process.groups[group]
        conditional = members.solver.conditional(for_tasks(take(self.values, batch), members.tasks))
        if len(self) * self.process.footprint <= MAX_KEPT_NUMBERS or len(self) * len(self.process.level) == 1:
            self._kept[group, batch.start] = conditional
        return conditional

    def _predictive(self, rows: Observations) -> Predictive:
        process = self.process
        process.kernel.check_inputs(process.tensor(rows.x))
        means, latent = np.empty((2, len(self), len(rows)))
        beta = process.coefficients(self.values).expand(len(self), -1, -1).cpu().numpy()
        for index, group in enumerate(process.groups):
            if not len(at := np.flatnonzero(np.isin(rows.task, group.tasks))):
                continue
            task, x, where = rows.task[at], rows.x[at], np.arange(len(at))
            if len(group.tasks) > 1:
                x, where = np.unique(x, axis=0, return_inverse=True)
            basis, member = process.basis(rows.x[at]), np.searchsorted(group.tasks, task)
            own, column = (member, 0) if process.latent else (0, member)
            for batch in process.batches(len(self)):
                mean, variance = (each.cpu().numpy() for each in self._conditional(index, batch)(process.tensor(x)))
                width = basis.shape[1]
                trend = ((basis - mean[:, own, where, :width]) * beta[batch][:, task]).sum(-1)
                means[batch, at], latent[batch, at] = (
                    mean[:, own, where, width + column] + trend,
                    variance[:, own, where],
                )
        df, inflation = (None if each is None else each.cpu().numpy()[:, rows.task] for each in self._tails)
        scale, latent = (process.scale[rows.task], latent.clip(0))  # rounding can leave a variance just below zero
        noise = self.values["noise_std"][..., 0].cpu().numpy() ** 2 + process.row_noise(rows)
        return Predictive(
            process.level[rows.task] + scale * means,
            inflation * scale**2 * latent,
            inflation * scale**2 * (latent + noise),
            df,
        )

    def predictives(self, rows: Observations) -> Iterator[tuple[Observations, Predictive]]:
        """The rows in blocks of bounded size, each with its predictive distribution."""
        step = NUMBERS_AT_ONCE // max(4, len(self), *(len(group.tasks) for group in self.process.groups))
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            with threads(self.process.longest):
                predictive = self._predictive(block)
            yield block, predictive

    def _query(self, x: ArrayLike, task: ArrayLike | None, y_err: ArrayLike | None) -> Observations:
        dims, tasks = self.process.scales.dims, len(self.process.level)
        inputs, numbers = np.atleast_1d(x), np.asarray(0 if task is None else task)
        if isinstance(x, pd.DataFrame) or inputs.dtype.kind not in "biuf" or numbers.dtype.kind not in "iu":
            raise KernelgapError(
                "This takes arrays of numbers. For a table, dates or task labels, use kernelgap.serving.predict_frame"
            )
        rows = Observations.of(inputs, None, np.nan if y_err is None else y_err, numbers)
        if rows.x.shape[1] != dims or not len(rows) or not np.isfinite(rows.x).all():
            raise KernelgapError(f"Predictions need at least one row of {dims} finite inputs")
        if (task is None and tasks > 1) or not 0 <= numbers.min() <= numbers.max() < tasks:
            raise KernelgapError(f"Give each row's task, as a number from 0 to {tasks - 1}")
        return self.with_y_err(rows)

    def predict(
        self, x: ArrayLike, task: ArrayLike | None = None, y_err: ArrayLike | None = None, interval: bool = True
    ) -> pd.DataFrame:
        """For each input: mean, std (of a new observation), std_latent, and the 95% interval's lower and upper ends.

        Without `y_err`, the training rows' typical error stands in.
        """
        rows = self._query(x, task, y_err)
        blocks = []
        for _, each in self.predictives(rows):
            ends = {"lower": each.quantile(TAIL), "upper": each.quantile(1 - TAIL)} if interval else {}
            blocks.append(pd.DataFrame({"mean": each.mean, "std": each.std, "std_latent": each.std_latent} | ends))
        return pd.concat(blocks, ignore_index=True) if len(blocks) > 1 else blocks[0]

    def draw(
        self, x: ArrayLike, count: int, seed: int = 0, task: ArrayLike | None = None, y_err: ArrayLike | None = None
    ) -> Array:
        """Joint draws (M, count) of new observations at x."""
        rows, rng = self._query(x, task, y_err), np.random.default_rng(seed)
        settings = rng.integers(len(self), size=count)
        draws = np.empty((len(rows), count))
        for number, at in rows.rows_by_task().items():
            for setting in np.unique(settings):
                one = Posterior(self.process, take(self.values, slice(setting, setting + 1))).only([number])
                columns = np.flatnonzero(settings == setting)
                draws[np.ix_(at, columns)] = one._draw(replace(rows[at], task=0 * at), len(columns), rng)
        return draws

    def _draw(self, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        """Matheron's rule: the error of predicting a draw from the prior is a draw of the posterior's error."""
        process, both = self.process, self.process.rows + rows
        mean = self._predictive(rows).mean
        # Each row's y is its own number, which says where it went when the solver sorted them.
        joint = process.on(replace(both, y=np.arange(len(both), dtype=float)))
        ((_, (series,)),) = joint.plan
        order, prior = series.y.astype(int), joint.groups[0].solver.draw(self.values, count, rng)
        seen, solver = both[order[order < len(process.rows)]], process.groups[0].solver
        trained = type(solver)(
            process.kernel,
            process.tensor(seen.x),
            process.tensor(process.row_noise(seen)),
            prior[torch.tensor(order < len(process.rows))][None],
        )
        error = (
            prior[np.argsort(order)[len(process.rows) :]]
            - trained.conditional(self.values)(process.tensor(rows.x))[0][0, 0]
        )
        df, inflation = self._tails
        stretch = inflation.item() * (1.0 if df is None else (df.item() - 2) / rng.chisquare(df.item(), count))
        return mean[:, None] + process.scale[0] * np.sqrt(stretch) * error.cpu().numpy()
