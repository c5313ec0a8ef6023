"""A fitted GP."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from kernelgap.data import Training
from kernelgap.errors import DataError, KernelgapError
from kernelgap.inference.laplace import laplace_intervals
from kernelgap.kernels import Kernel, Sum
from kernelgap.kernels.columns import columns_named, find
from kernelgap.kernels.composite import GROUP
from kernelgap.methods.base import Fitted, Method
from kernelgap.methods.design import Design
from kernelgap.methods.refining.outliers import far_out, wild
from kernelgap.methods.refining.screen import Screen, rescreened, traits_at, with_noise
from kernelgap.models import GP
from kernelgap.models.distributions import TAIL, Distribution, Mixture, log_mean_exp
from kernelgap.models.groups import Group, for_tasks
from kernelgap.models.posterior import SINGULAR, Posterior
from kernelgap.observations import Array, Observations
from kernelgap.words import in_turn

NUMBERS_AT_ONCE = 4 * 10**6
APPROXIMATE = {
    "state_space": "the solver is approximate (state_space, with each cycle's series cut short)",
    "vecchia": "the solver is approximate (vecchia, which model.neighbours makes closer and model.solver=dense exact)",
}


def checked(posterior: Posterior) -> Posterior:
    if not np.isfinite(posterior.log_marginal()).all():
        raise KernelgapError(SINGULAR)
    return posterior


class FittedGP(Fitted):
    curve: pd.DataFrame | None = None
    """Every metric against lengthscale, after a grid search."""
    given: Observations | None = None
    """The rows that `condition` added. The design and the mean still follow the training rows alone."""

    def __init__(
        self,
        method: Method,
        training: Training,
        seed: int,
        design: Design,
        posterior: Posterior,
        screen: Screen | None = None,
        model: GP | None = None,
    ) -> None:
        super().__init__(method, training, seed)
        self.design, self.posterior, self.model = design, posterior, model or GP()
        self.seen = training
        """The training rows with those that were `given`. `screen` is of these."""
        self.screen = screen or Screen.blank(len(training.rows), self.model)
        self._origin: FittedGP | None = None  # the fit before any rows were given
        groups = posterior.process.groups
        widest = max(len(group.tasks) if type(group) is Group else 1 for group in groups)
        self.rows_at_once = NUMBERS_AT_ONCE // max(4, len(posterior), widest)
        self.threaded_rows = posterior.process.threaded_rows
        self.tags = {"solver": ", ".join(sorted({group.kind.name for group in groups}))}
        inexact = sorted({group.kind.name for group in groups if not group.kind.is_exact(group.series)})
        if inexact:
            self.tags["approximate"] = "true"
        self.diagnostics, self.notes = (
            posterior.diagnostics,
            posterior.notes + tuple(APPROXIMATE[name] for name in inexact),
        )

    def with_posterior(self, posterior: Posterior) -> FittedGP:
        fitted = FittedGP(self.method, self.training, self.seed, self.design, posterior, self.screen, self.model)
        fitted.given, fitted.seen, fitted._origin = self.given, self.seen, self._origin
        return fitted

    def described(self) -> FittedGP:
        """With what its screen found put into words."""
        rows, screen = self.training.rows, self.screen
        if screen.noise.curves:
            traits = traits_at(rows[:1], self.training, self.posterior.process, screen.periods, rows.y[:1])
            self.findings += (f"the noise follows {screen.noise.follows(traits)}",)
        if count := int(screen.outliers.sum()):
            recur = ", and their like is allowed for in the intervals" if screen.tail[0] else ""
            self.findings += (f"{count:,} of the rows lost their weight as outliers{recur}",)
        if count and len(faults := rows[wild(rows, screen.outliers)]):
            places = self.columns.inputs(faults[:4]).astype(str).agg(" ".join, axis=1)
            named = [f"{y:.6g} at {place}" for y, place in zip(faults.y, places, strict=False)]
            named += [""] * (len(faults) - len(named))
            self.notes += (f"values far outside the rest were not fitted ({in_turn(named, 4)}): check them",)
        if idle := self.posterior.process.parts.mean.idle:
            self.notes += (
                f"the training rows cannot tell the effect of {in_turn(idle)} from the rest, so it is taken as "
                "none: leave it out, or add rows where it differs",
            )
        return self

    def unit_of(self, rows: Observations) -> Array:
        return self.posterior.process.levels.unit[rows.task]

    def _log_noise(self, rows: Observations) -> Array:
        follows_level = "level" in self.screen.noise.curves
        means = self.posterior.typical.moments(self.design.encode(rows))[0][0] if follows_level else np.zeros(len(rows))
        return self.screen.noise(traits_at(rows, self.training, self.posterior.process, self.screen.periods, means))

    def encode(self, rows: Observations) -> Observations:
        """New rows, as the process sees them."""
        encoded = self.design.encode(rows)
        return with_noise(encoded, self._log_noise(rows)) if self.screen.varying else encoded

    def distribution(self, rows: Observations) -> Mixture:
        """A covariate that is unknown adds the spread that its possible values cause."""
        distribution = self.posterior.distribution(self.encode(rows))
        if len(at := np.flatnonzero(self.design.unknown(rows).any(1))):
            ways = list(self.design.completions(rows[at]))
            completed = self.posterior.distribution(self.encode(Observations.joined(ways)))
            means, variances, latent = (
                moment.reshape(len(moment), len(ways), -1)
                for moment in (completed.means, completed.variances, completed.latent_variances)
            )
            distribution.means[:, at] = means.mean(1)
            distribution.variances[:, at] = variances.mean(1) + means.var(1)
            distribution.latent_variances[:, at] = latent.mean(1) + means.var(1)
        return distribution

    def sample(self, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        ways = list(self.design.completions(rows)) if self.design.unknown(rows).any() else [rows]
        counts = np.bincount(np.arange(count) % len(ways)).tolist()
        draws = [self.posterior.sample(self.encode(way), n, rng) for way, n in zip(ways, counts, strict=False)]
        return np.hstack(draws)

    def supports(self, rows: Observations) -> bool:
        warp = self.posterior.process.parts.warp
        return not warp or warp.floor < 0 or bool((rows.y >= warp.knee[rows.task]).all())

    def condition(self, rows: Observations) -> FittedGP:
        """Always in one step from the first fit, so that a stored model is made again in the same way."""
        if self._origin and self.given:
            return self._origin.condition(replace(self.training, rows=self.given).given(rows).rows)
        if not self.supports(rows):
            raise DataError(f"model.warp was fitted to no value as low as {rows.y.min():g}. Fit again with these rows")
        seen = self.training.given(rows)
        self.posterior.process.kernel.check_inputs(self.posterior.process.tensor(self.design.encode(seen.rows).x))
        log_noise = self._log_noise(seen.rows) if self.screen.varying else np.empty(0)
        screen = replace(self.screen, outliers=np.zeros(len(seen.rows), bool), log_noise=log_noise)
        if self.model.outliers:
            faults = pd.MultiIndex.from_arrays(_keys(self.seen.rows[self.screen.outliers]))
            suspects = pd.MultiIndex.from_arrays(_keys(seen.rows)).isin(faults) | far_out(seen.rows)
            screen = replace(screen, outliers=suspects)
            judged = rescreened(screen, self.posterior.typical, self.design, seen, GP(outliers=True))
            screen = replace(screen, outliers=judged.outliers)
        process = self.posterior.process.on(screen.encode(self.design, seen.rows)[~screen.outliers])
        process = process.affording(0, len(self.posterior))
        fitted = self.with_posterior(checked(replace(self.posterior, process=process, grid=None)))
        fitted.given, fitted.seen, fitted.screen, fitted._origin = rows, seen, screen, self
        fitted.notes, fitted.findings = self.notes, self.findings
        return fitted

    def state(self) -> dict[str, Array]:
        process = self.posterior.process
        sections = {
            "guide": {name: value.numpy() for name, value in (process.parts.solving.guide or {}).items()},
            "value": {name: value.cpu().numpy() for name, value in self.posterior.values.items()},
            "buffer": {name: buffer.cpu().numpy() for name, buffer in process.kernel.named_buffers().items()},
            "warp": vars(process.parts.warp) if process.parts.warp else {},
            "screen": (self._origin or self).screen.state() if self.model.outliers or self.screen.varying else {},
            "given": vars(self.given) if self.given else {},
        }
        flags = {
            "exact": process.parts.solving.exact,
            "jointly": self.design.jointly,
            "integrated": self.posterior.integrated,
        }
        nested = {f"{kind}/{name}": array for kind, arrays in sections.items() for name, array in arrays.items()}
        return (
            vars(process.levels)
            | {"usable": process.parts.mean.usable}
            | {name: np.array(flag) for name, flag in flags.items()}
            | ({"fitted_rows": np.array(part)} if (part := self.posterior.fitted_rows) else {})
            | nested
        )

    def outliers(self) -> Array:
        return (self._origin or self).screen.outliers

    def on_own_scale(self, rows: Observations) -> Observations:
        return self.posterior.typical.warped(rows) if self.posterior.process.parts.warp else rows

    def log_evidence(self) -> Array:
        """The mean over the settings. An outlier counts as much as the average row that was fitted."""
        fitted_share = self.posterior.process.counts.cpu().numpy() / np.bincount(self.seen.rows.task)
        return self.posterior.log_marginal().mean(0) / fitted_share

    def log_joint(self, rows: Observations) -> tuple[float, Array]:
        joint = self.posterior.log_joint(self.encode(rows))
        # Tasks with a kernel each have independent posteriors, so each is a mixture of its own.
        together = log_mean_exp(joint).sum() if self.posterior.process.latent else log_mean_exp(joint.sum(1))
        return float(together), log_mean_exp(joint)

    def components(self, rows: Observations) -> dict[str, tuple[int, Distribution]]:
        kernel = self.posterior.process.kernel
        if not isinstance(kernel, Sum) or len(kernel.parts) < 2:
            return {}
        encoded, found = self.design.encode(rows), dict[str, tuple[int, Distribution]]()
        for name, term in kernel.parts.items():
            means, variances = self.posterior.thinned.moments(encoded, name)
            column = next((find(named, self.design.described) for named in columns_named(term)), 0)
            found[label_of(name, term)] = column, Mixture(means, variances, variances)
        return found

    def semivariances(self, rows: Observations, first: Array, second: Array) -> tuple[Array, Array]:
        """For pairs of rows: half the squared difference of what the mean leaves of y, and its expectation."""
        posterior, encoded = self.posterior.typical, self.on_own_scale(self.encode(rows))
        process, values, unit = posterior.process, for_tasks(posterior.values, [int(rows.task[0])]), self.unit_of(rows)
        coefficients = process.parts.mean.coefficients(posterior.values, process.levels)
        assert coefficients is not None
        left = encoded.y - unit * (process.parts.mean.basis(encoded) @ coefficients[0, rows.task[0]].cpu().numpy())
        x, factors = process.tensor(encoded.x), process.tensor(process.parts.noise.factors(encoded))
        noise = process.parts.noise.variance(values, process.tensor(process.parts.known_variance(encoded)), factors)
        variance = (process.kernel.diagonal(x, values) + noise)[0, 0].cpu().numpy()
        own = {name: value[0] for name, value in values.items()}
        shared = process.kernel.between(x[first, None], x[second, None])(own).flatten().cpu().numpy()
        expected = unit[first] ** 2 * ((variance[first] + variance[second]) / 2 - shared)
        return (left[first] - left[second]) ** 2 / 2, expected

    @property
    def sketch(self) -> FittedGP:
        return self.with_posterior(self.posterior.typical)

    def periods(self) -> dict[str, float]:
        return periods_in(self.posterior, self.design) if self.columns.is_series else {}

    @property
    def cycles(self) -> Array:
        return np.unique(list(self.periods().values()))

    def samples(self) -> dict[str, Array]:
        return self._samples

    @cached_property
    def _samples(self) -> dict[str, Array]:
        posterior = self.posterior
        if posterior.integrated and len(posterior) > 1:
            with posterior.process.threads():
                drawn = posterior.process.with_mean(posterior.declared, np.random.default_rng(self.seed))
            posterior = replace(posterior, values=drawn)
        return {} if posterior.process.latent else posterior.samples(held=False)

    @property
    def hyperparameters(self) -> dict[str, float]:
        """Posterior medians."""
        return {name: float(np.median(sampled)) for name, sampled in self.posterior.samples().items()}

    def intervals(self) -> dict[str, tuple[float, float]]:
        """Of the samples or, for a single setting, from the likelihood's curvature."""
        return self._intervals

    @cached_property
    def _intervals(self) -> dict[str, tuple[float, float]]:
        if len(self.posterior) == 1:
            return laplace_intervals(self.posterior)
        return {name: tuple(np.quantile(sampled, [TAIL, 1 - TAIL])) for name, sampled in self.samples().items()}


def _keys(rows: Observations) -> list[Array]:
    return [rows.task, rows.y, *rows.x.T]


def periods_in(posterior: Posterior, design: Design) -> dict[str, float]:
    """Those along the first input, by term."""
    kernel, values = posterior.process.kernel, posterior.values
    if not kernel.elementwise:  # a network's or a filter's are not the data's
        return {}
    terms = {kernel.name: (kernel, values)}
    if isinstance(kernel, Sum):
        terms = {label_of(name, term): (term, kernel.values_of(name, values)) for name, term in kernel.parts.items()}
    return {
        label: float(own[key].median())
        for label, (term, own) in terms.items()
        if not any(find(column, design.described) for column in columns_named(term))
        for key, declared in reversed(term.hyperparameters.items())
        if declared.span is not None
    }


def label_of(name: str, term: Kernel) -> str:
    if not name.startswith(GROUP):
        return name
    joined = (" + " if isinstance(term, Sum) else " * ").join(label_of(*part) for part in term.parts.items())
    return f"({joined})" if isinstance(term, Sum) else joined
