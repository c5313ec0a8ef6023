"""The posterior: an even mixture over settings of the hyperparameters, of which there may be one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.models.distributions import Mixture
from kernelgap.models.groups import Moments, for_tasks
from kernelgap.models.process import Process, batch_size, take
from kernelgap.models.tails import log_density
from kernelgap.models.warp import POWER, Warped
from kernelgap.observations import Array, Observations

MAX_KEPT_NUMBERS = 2 * 10**7
FIGURE_SECONDS = 0.08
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
    integrated: bool = False  # whether the mean is its best value, and predictions add the doubt about it
    fitted_rows: int | None = None  # of each task, where the hyperparameters were fitted on no more than these

    def __len__(self) -> int:
        return batch_size(self.values)

    def only(self, tasks: list[int]) -> Posterior:
        return Posterior(self.process.only(tasks), for_tasks(self.values, tasks), integrated=self.integrated)

    def setting(self, index: int) -> Posterior:
        return Posterior(self.process, take(self.values, slice(index, index + 1)), integrated=self.integrated)

    @cached_property
    def typical(self) -> Posterior:
        """The setting that fits best, which stands for all where they would cost too much."""
        return self if len(self) == 1 else self.setting(int(self.log_marginal().sum(1).argmax()))

    @cached_property
    def thinned(self) -> Posterior:
        """As many settings as a figure can afford."""
        count = int(np.clip(FIGURE_SECONDS / self.process.seconds(0, 1), 1, len(self)))
        if count == 1:
            return self.typical
        return replace(self, values=take(self.values, np.linspace(0, len(self) - 1, count).astype(int)))

    def warped(self, rows: Observations) -> Observations:
        """On the GP's own scale, at the first setting."""
        parts = self.process.parts
        return parts.warp.rows(rows, float(parts.power(self.values)[0])) if parts.warp else rows

    def given(self, warped: Observations) -> Posterior:
        """The same settings on other rows. These, and what it predicts, are on the GP's own scale."""
        process = replace(self.process, rows=warped, parts=replace(self.process.parts, warp=None))
        return Posterior(process, {name: value for name, value in self.values.items() if name != POWER})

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

    @property
    def declared(self) -> Values:
        """Without the part of the mean that was solved for."""
        return {name: value for name, value in self.values.items() if name in self.process.hyperparameters}

    def _terms(self, process: Process) -> tuple[Tensor, Tensor, Tensor]:
        with process.threads():
            return process.residual_terms(self.declared if self.integrated else self.values, self.integrated)

    @cached_property
    def _doubt(self) -> Array:
        """(B, T, P, P): a root of the covariance of the mean's coefficients that are integrated out."""
        if not self.integrated:
            return np.empty((len(self), len(self.process.counts), 0, 0))
        with self.process.threads():
            precision = self.process.regression(self.declared)[1].precision
        lower = torch.linalg.cholesky_ex(precision.expand(len(self), -1, -1, -1))[0]
        return torch.linalg.inv_ex(lower)[0].mT.cpu().numpy()

    @cached_property
    def _trained(self) -> tuple[Tensor, Tensor, Tensor]:
        with self.process.threads():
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
        if (
            self.process.parts.warp and rows.y_err.any()
        ):  # the slope that scales an error is at the prediction, not at y
            expected = replace(rows, y=self.typical.distribution(rows).quantile(0.5))
            at_expected, at_y = (self.typical.warped(some).y_err for some in (expected, rows))
            rows = replace(rows, y_err=rows.y_err * at_expected / np.where(at_y > 0, at_y, 1))
        both = self.process.on(self.process.rows + rows).affording(len(self) / 3)
        # Both likelihoods are approximated alike, or their errors would not cancel.
        alike = both.parts.solving.exact == self.process.parts.solving.exact
        if alike and not self.integrated:
            trained = self._trained
        else:
            trained = self._terms(self.process if alike else self.process.solved(exact=False))
        logdet, quad, count = (a - b for a, b in zip(self._terms(both), trained, strict=True))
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
        """The means and variances (B, M) of the function, or of one `term` of a sum, on the scale of any warp."""
        means, variances, by_mean = self._moments(rows, term)
        return means, variances + (by_mean**2).sum(-1)

    def _moments(self, rows: Observations, term: str | None = None) -> tuple[Array, Array, Array]:
        """The variances are at the best mean. Last comes how far the doubt about it moves each row, (B, M, P)."""
        if self.process.latent and len(tasks := np.unique(rows.task)) < len(self.process.counts):
            # Each task has a factorisation of its own, and the others' are not needed.
            return self.only(tasks.tolist())._moments(replace(rows, task=np.searchsorted(tasks, rows.task)), term)
        process, (means, variances) = self.process, np.empty((2, len(self), len(rows)))
        process.kernel.check_inputs(process.tensor(rows.x))
        coefficients = process.parts.mean.coefficients(self.values, process.levels)
        assert coefficients is not None
        beta = coefficients.expand(len(self), -1, -1).cpu().numpy()
        by_mean = np.empty((len(self), len(rows), doubted := self._doubt.shape[-1]))
        with process.threads():
            for index, group in enumerate(process.groups):
                if not len(at := np.flatnonzero(np.isin(rows.task, group.tasks))):
                    continue
                asked = rows[at]
                basis = process.parts.mean.basis(asked) if term is None else 0.0
                for batch in process.batches(len(self)):
                    projected, variance = (
                        moment.cpu().numpy() for moment in self._conditional(index, batch, term)(asked)
                    )
                    unexplained = basis - projected[..., :-1]
                    trend = (unexplained * beta[batch][:, asked.task]).sum(-1)
                    means[batch, at], variances[batch, at] = projected[..., -1] + trend, variance
                    roots = self._doubt[batch][:, asked.task if len(group.tasks) > 1 else group.tasks]
                    by_mean[batch, at] = (unexplained[..., None, beta.shape[-1] - doubted :] @ roots)[..., 0, :]
        level, unit = process.levels.level[rows.task], process.levels.unit[rows.task]
        stretch = unit * np.sqrt(self._tails[1].cpu().numpy()[:, rows.task])
        # Rounding can leave a variance just below zero.
        return (
            unit * means + (level if term is None else 0),
            stretch**2 * variances.clip(0),
            stretch[..., None] * by_mean,
        )

    def distribution(self, rows: Observations) -> Mixture:
        parts, (means, latent) = self.process.parts, self.moments(rows)
        df, inflation = (None if tensor is None else tensor.cpu().numpy()[:, rows.task] for tensor in self._tails)
        known, factors = parts.known_variance(rows), parts.tensor(parts.noise.factors(rows))
        if parts.warp:
            warp, power = parts.warp.at(rows.task), self._powers
            if known.any():
                known = known * np.exp(2 * warp.of_arrays(warp.inverse(means, power), power)[1])
        noise = parts.noise.variance(self.values, parts.tensor(known)[..., None, :], factors)[:, 0].cpu().numpy()
        variances = latent + inflation * parts.levels.unit[rows.task] ** 2 * noise
        if parts.warp:
            return Warped(means, variances, latent, df, warp=warp, power=power)
        return Mixture(means, variances, latent, df)

    @property
    def _powers(self) -> Array:
        return self.process.parts.power(self.values)[:, 0].expand(len(self), 1).cpu().numpy()

    def sample(self, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        """Joint draws (M, count) of new observations."""
        settings, draws = rng.integers(len(self), size=count), np.empty((len(rows), count))
        for task, at in rows.rows_by_task().items():
            one_task, asked = self.only([task]), replace(rows[at], task=0 * at)
            process, known = one_task.process, one_task.process.rows
            if process.parts.warp:  # the slope at the predicted value scales a known error
                asked = replace(asked, y=one_task.typical.distribution(asked).quantile(0.5))
            both = process.on(known + asked).affording(len(np.unique(settings)) / 3)
            for setting in np.unique(settings):
                columns = np.flatnonzero(settings == setting)
                with both.threads():
                    draws[np.ix_(at, columns)] = one_task.setting(setting)._sample(both, asked, len(columns), rng)
        return draws

    def _sample(self, both: Process, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        """Matheron's rule: the error of predicting a draw from the prior is a draw of the posterior's error."""
        process, (joint,), (seen,) = self.process, both.groups, self.process.groups
        prior = joint.solver.draw(self.values, joint.noise(self.values), count, rng)
        prior = prior[np.argsort(both.rows.rows_by_task()[0])]  # a group has its rows in order
        targets = prior[process.rows.rows_by_task()[0]][None]
        predicted = seen.solver.conditional(self.values, seen.noise(self.values), targets)(process.tensor(rows.x))[0]
        error = (prior[len(process.rows) :] - predicted[0, 0]).cpu().numpy()
        df, inflation = self._tails
        means, _, (by_mean,) = self._moments(rows)
        error = process.levels.unit[0] * inflation.item() ** 0.5 * error
        error += by_mean @ rng.standard_normal((by_mean.shape[-1], count))
        draws = means.T + error * (1.0 if df is None else np.sqrt((df.item() - 2) / rng.chisquare(df.item(), count)))
        return process.parts.warp.inverse(draws, self._powers) if process.parts.warp else draws
