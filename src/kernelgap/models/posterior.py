"""The posterior: an even mixture over settings of the hyperparameters, of which there may be one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.models.distributions import Mixture
from kernelgap.models.groups import Group, Moments, for_tasks
from kernelgap.models.process import Process, batch_size, take
from kernelgap.models.tails import log_density
from kernelgap.observations import Array, Observations
from kernelgap.runtime.resources import threads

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
    grid: Posterior | None = None  # every setting that a grid search tried

    def __len__(self) -> int:
        return batch_size(self.values)

    def only(self, tasks: list[int]) -> Posterior:
        return Posterior(self.process.only(tasks), for_tasks(self.values, tasks))

    def setting(self, index: int) -> Posterior:
        return Posterior(self.process, take(self.values, slice(index, index + 1)))

    def entries(self, name: str) -> list[str]:
        """What each number of a hyperparameter is called: `name`, or `name.0` or `name.COLUMN` and so on."""
        declared, size = self.process.hyperparameters.get(name), self.values[name].shape[-1]
        labels = declared.labels if declared else self.process.parts.mean.labels[name] if name == "coefficient" else ()
        return [f"{name}.{label}" for label in labels or range(size)] if labels or size > 1 else [name]

    def samples(self, held: bool = True) -> dict[str, Array]:
        """Each number's value (B,) in every setting. One that differs between tasks has its median over them."""
        samples: dict[str, Array] = {}
        for name, value in self.values.items():
            declared = self.process.hyperparameters.get(name)
            if declared is None or (declared.role == "plain" and (held or not declared.held)):
                columns = np.median(value.expand(len(self), -1, -1).cpu().numpy(), axis=1).T
                samples |= zip(self.entries(name), columns, strict=True)
        return samples

    @cached_property
    def _trained(self) -> tuple[Tensor, Tensor, Tensor]:
        with threads(self.process.longest):
            return self.process.residual_terms(self.values)

    @cached_property
    def _tails(self) -> tuple[Tensor | None, Tensor]:
        if "df" not in self.values:  # which spares a normal process the likelihood of every setting
            return None, self.process.tensor(np.ones((len(self), len(self.process.counts))))
        return self.process.tails.after(self.values, *self._trained[1:])

    def log_marginal(self) -> Array:
        """log p(training y) for each setting and task, (B, T)."""
        return log_density(*self._trained, self.process.tails.prior_df(self.values)).cpu().numpy()

    def log_joint(self, rows: Observations) -> Array:
        """log p(y of these rows, together | training y), (B, T): the difference of two likelihoods."""
        both = self.process.on(self.process.rows + rows).affording(len(self) / 3)
        # Both likelihoods are approximated alike, or their errors would not cancel.
        alike = both.parts.solving.exact == self.process.parts.solving.exact
        trained = self._trained if alike else replace(self, process=self.process.solved(exact=False))._trained
        with threads(both.longest):
            logdet, quad, count = (a - b for a, b in zip(both.residual_terms(self.values), trained, strict=True))
        df, inflation = self._tails
        return log_density(logdet + count * inflation.log(), quad / inflation, count, df).cpu().numpy()

    @cached_property
    def _kept(self) -> dict[tuple[int, int], Callable[[Observations], Moments]]:
        return {}

    def _conditional(self, group: int, batch: slice, term: str | None) -> Callable[[Observations], Moments]:
        """Factorisations are kept for later predictions, while they fit in memory."""
        if term is None and (group, batch.start) in self._kept:
            return self._kept[group, batch.start]
        conditional = self.process.groups[group].conditional(take(self.values, batch), term)
        alone = len(self) * len(self.process.counts) == 1
        if term is None and (alone or len(self) * self.process.footprint <= MAX_KEPT_NUMBERS):
            self._kept[group, batch.start] = conditional
        return conditional

    def moments(self, rows: Observations, term: str | None = None) -> tuple[Array, Array]:
        """The means and variances (B, M) of the function in the data's units, or of one `term` of a sum."""
        if self.process.latent and len(tasks := np.unique(rows.task)) < len(self.process.counts):
            # Each task has a factorisation of its own, and the others' are not needed.
            return self.only(tasks.tolist()).moments(replace(rows, task=np.searchsorted(tasks, rows.task)), term)
        process, (means, variances) = self.process, np.empty((2, len(self), len(rows)))
        process.kernel.check_inputs(process.tensor(rows.x))
        coefficients = process.parts.mean.coefficients(self.values, process.levels)
        assert coefficients is not None
        beta = coefficients.expand(len(self), -1, -1).cpu().numpy()
        with threads(process.longest):
            for index, group in enumerate(process.groups):
                if not len(at := np.flatnonzero(np.isin(rows.task, group.tasks))):
                    continue
                asked = rows[at]
                basis = process.parts.mean.basis(asked) if term is None else 0.0
                for batch in process.batches(len(self)):
                    projected, variance = (
                        moment.cpu().numpy() for moment in self._conditional(index, batch, term)(asked)
                    )
                    trend = ((basis - projected[..., :-1]) * beta[batch][:, asked.task]).sum(-1)
                    means[batch, at], variances[batch, at] = projected[..., -1] + trend, variance
        level, unit = process.levels.level[rows.task], process.levels.unit[rows.task]
        inflation = self._tails[1].cpu().numpy()[:, rows.task]
        # Rounding can leave a variance just below zero.
        return unit * means + (level if term is None else 0), inflation * unit**2 * variances.clip(0)

    def distribution(self, rows: Observations) -> Mixture:
        parts, (means, latent) = self.process.parts, self.moments(rows)
        df, inflation = (None if tensor is None else tensor.cpu().numpy()[:, rows.task] for tensor in self._tails)
        noise = parts.noise.variance(self.values, parts.tensor(parts.known_variance(rows)))[:, 0].cpu().numpy()
        return Mixture(means, latent + inflation * parts.levels.unit[rows.task] ** 2 * noise, latent, df)

    def sample(self, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        """Joint draws (M, count) of new observations."""
        settings, draws = rng.integers(len(self), size=count), np.empty((len(rows), count))
        for task, at in rows.rows_by_task().items():
            one_task, asked = self.only([task]), replace(rows[at], task=0 * at)
            process = one_task.process
            # Each row's y is its own number, which says where it went when its group sorted them.
            both = replace(process.rows + asked, y=np.arange(len(process.rows) + len(at), dtype=float))
            (joint,) = process.on(both).affording(len(np.unique(settings)) / 3).groups
            (seen,) = process.on(both[: len(process.rows)]).groups
            for setting in np.unique(settings):
                columns = np.flatnonzero(settings == setting)
                with threads(len(both)):
                    draws[np.ix_(at, columns)] = one_task.setting(setting)._sample(
                        joint, seen, asked, len(columns), rng
                    )
        return draws

    def _sample(self, joint: Group, seen: Group, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        """Matheron's rule: the error of predicting a draw from the prior is a draw of the posterior's error."""
        process = self.process
        prior = joint.solver.draw(self.values, joint.noise(self.values), count, rng)[np.argsort(joint.members[0].y)]
        targets = prior[seen.members[0].y.astype(int)][None]
        predicted = seen.solver.conditional(self.values, seen.noise(self.values), targets)(process.tensor(rows.x))[0]
        error = (prior[len(process.rows) :] - predicted[0, 0]).cpu().numpy()
        df, inflation = self._tails
        stretch = inflation.item() * (1.0 if df is None else (df.item() - 2) / rng.chisquare(df.item(), count))
        return self.moments(rows)[0].T + process.levels.unit[0] * np.sqrt(stretch) * error
