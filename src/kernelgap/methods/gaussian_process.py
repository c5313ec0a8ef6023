"""The GP as a method."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from kernelgap.data import Training
from kernelgap.errors import KernelgapError
from kernelgap.inference import Bayes, Inference, Optimize
from kernelgap.inference.laplace import laplace_intervals
from kernelgap.inference.modes import guided
from kernelgap.kernels import Kernel, Matern, Sum
from kernelgap.kernels.columns import columns_named, find
from kernelgap.kernels.composite import GROUP
from kernelgap.kernels.foreign import as_kernel
from kernelgap.methods.base import Fitted, Method, section
from kernelgap.methods.design import Design
from kernelgap.models import GP
from kernelgap.models.distributions import TAIL, Distribution, Mixture, log_mean_exp
from kernelgap.models.groups import Group
from kernelgap.models.mean import Levels
from kernelgap.models.posterior import SINGULAR, Posterior
from kernelgap.models.process import Process
from kernelgap.observations import Array, Observations
from kernelgap.runtime.estimate import Estimate
from kernelgap.runtime.resources import find_device, threads

INFERENCE_STREAM = 1  # keeps the fit's random numbers apart from those that drew the data
NUMBERS_AT_ONCE = 4 * 10**6
SURELY_SMALL = 500  # rows, which every solver takes
APPROXIMATE = {
    "state_space": "the solver is approximate (state_space, with each cycle's series cut short)",
    "vecchia": "the solver is approximate (vecchia, which model.neighbours makes closer and model.solver=dense exact)",
}


@dataclass(frozen=True)
class GaussianProcess(Method):
    """A kernel, a model and an inference method.

    Args:
        kernel: One of `kernelgap.kernels`, or GPyTorch's.
        model: One of `kernelgap.models`.
        inference: One of `kernelgap.inference`. None optimises, or samples a kernel that has a latent function.
        device: "cpu" or "cuda".

    >>> GaussianProcess(RBF()).fit(data.training, seed=0).tags
    {'solver': 'dense'}
    """

    kernel: Kernel = field(default_factory=Matern)
    model: GP = field(default_factory=GP)
    inference: Inference | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel", as_kernel(self.kernel))
        for name, home, kind in (("model", "models", GP), ("inference", "inference", Inference | None)):
            if not isinstance(given := getattr(self, name), kind):
                raise KernelgapError(f"{name} must be an instance from kernelgap.{home}, not {type(given).__name__}")

    def process(self, training: Training, seed: int = 0) -> tuple[Design, Process]:
        design, device = Design.of(self.kernel, training), find_device(self.device)
        train, reach = design.encode(training.rows), design.encode(training.reach).x
        with threads(0):
            process = Process.of(
                design.kernel, self.model, train, reach, seed, device, design.inputs, design.covariates
            )
        return design, process

    def inference_for(self, process: Process) -> Inference:
        inference = self.inference or (Bayes() if process.latent else Optimize())
        inference.check(process)
        return inference

    def prepared(
        self, training: Training, seed: int, asked: Sequence[Observations]
    ) -> tuple[Design, Process, Estimate]:
        """With its solvers chosen. It refuses what cannot be fitted, or scored with rows that will be `asked`."""
        design, process = self.process(training, seed)
        inference = self.inference_for(process)
        process = process.affording(*inference.work(process))
        for rows in asked:
            if process.longest + len(rows) > SURELY_SMALL:
                process.on(process.rows + design.encode(rows)).affording(1)
        return design, process, estimate_of(process, inference)

    def check(self, training: Training) -> None:
        self.prepared(training, 0, ())

    def fit(self, training: Training, seed: int, asked: Sequence[Observations] = ()) -> "FittedGP":
        design, process, estimate = self.prepared(training, seed, asked)
        estimate.announce("This fit")
        with threads(process.longest), torch.no_grad():
            rng = np.random.default_rng([seed, INFERENCE_STREAM])
            posterior = self.inference_for(process).run(guided(process, rng), rng, training.truth)
        return FittedGP(self, training, seed, design, _checked(posterior))

    def restore(self, training: Training, seed: int, state: dict[str, Array]) -> "FittedGP":
        """What a kernel took from the data is stored too, so that a later release's rules cannot change the model."""

        def tensors(prefix: str) -> dict[str, torch.Tensor]:
            return {name: torch.tensor(array) for name, array in section(state, prefix).items()}

        design, process = replace(self, device="cpu").process(training, seed)
        kernel, levels = process.kernel.with_buffers(tensors("buffer/")), Levels(state["level"], state["unit"])
        process = replace(process, parts=replace(process.parts, kernel=kernel, levels=levels))
        process = process.solved(exact=bool(state["exact"]), guide=tensors("guide/") or None)
        fitted = FittedGP(self, training, seed, design, Posterior(process, tensors("value/")))
        return fitted.condition(Observations(**given)) if (given := section(state, "given/")) else fitted


def estimate_of(process: Process, inference: Inference) -> Estimate:
    quicker = []
    if not isinstance(inference, Optimize) and not process.latent:
        quicker.append("inference=optimize")
    solvers = {group.kind.name for group in process.groups}
    if process.parts.solving.name in ("dense", "toeplitz"):
        quicker.append("model.solver=auto")
    if "vecchia" in solvers:
        quicker.append("fewer model.neighbours")
    if solvers != {"state_space"}:
        quicker.append("kernel=matern32 or seasonal" if process.scales.dims == 1 else "kernel=matern32")
    return Estimate(process.seconds(*inference.work(process)), (*quicker, "fewer rows"))


def _checked(posterior: Posterior) -> Posterior:
    if not np.isfinite(posterior.log_marginal()).all():
        raise KernelgapError(SINGULAR)
    return posterior


class FittedGP(Fitted):
    method: GaussianProcess
    curve: pd.DataFrame | None = None
    """Every metric against lengthscale, after a grid search."""
    given: Observations | None = None
    """The rows that `condition` added. The design and the mean still follow the training rows alone."""

    def __init__(self, method: Method, training: Training, seed: int, design: Design, posterior: Posterior) -> None:
        super().__init__(method, training, seed)
        self.design, self.posterior = design, posterior
        groups = posterior.process.groups
        widest = max(len(group.tasks) if type(group) is Group else 1 for group in groups)
        self.rows_at_once = NUMBERS_AT_ONCE // max(4, len(posterior), widest)
        self.tags = {"solver": ", ".join(sorted({group.kind.name for group in groups}))}
        inexact = sorted({group.kind.name for group in groups if not group.kind.is_exact(group.series)})
        if inexact:
            self.tags["approximate"] = "true"
        self.diagnostics, self.notes = (
            posterior.diagnostics,
            posterior.notes + tuple(APPROXIMATE[name] for name in inexact),
        )

    def with_posterior(self, posterior: Posterior) -> "FittedGP":
        return FittedGP(self.method, self.training, self.seed, self.design, posterior)

    def distribution(self, rows: Observations) -> Mixture:
        """A covariate that is unknown adds the spread that its possible values cause."""
        distribution = self.posterior.distribution(self.design.encode(rows))
        if len(at := np.flatnonzero(self.design.unknown(rows).any(1))):
            ways = [self.posterior.distribution(self.design.encode(way)) for way in self.design.completions(rows[at])]
            means = np.stack([way.means for way in ways])
            distribution.means[:, at] = means.mean(0)
            for name in ("variances", "latent_variances"):
                getattr(distribution, name)[:, at] = np.mean([getattr(way, name) for way in ways], 0) + means.var(0)
        return distribution

    def sample(self, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        ways = list(self.design.completions(rows)) if self.design.unknown(rows).any() else [rows]
        counts = np.bincount(np.arange(count) % len(ways))
        draws = [self.posterior.sample(self.design.encode(way), n, rng) for way, n in zip(ways, counts, strict=False)]
        return np.hstack(draws)

    def condition(self, rows: Observations) -> "FittedGP":
        given = rows if self.given is None else replace(self.training, rows=self.given).given(rows).rows
        process = self.posterior.process.on(self.design.encode(self.training.given(given).rows)).affording(
            0, len(self.posterior)
        )
        process.kernel.check_inputs(process.tensor(process.rows.x))
        fitted = self.with_posterior(_checked(replace(self.posterior, process=process, grid=None)))
        fitted.given = given
        return fitted

    def state(self) -> dict[str, Array]:
        process = self.posterior.process
        return {
            "level": process.levels.level,
            "unit": process.levels.unit,
            "exact": np.array(process.parts.solving.exact),
            **{f"guide/{name}": value.numpy() for name, value in (process.parts.solving.guide or {}).items()},
            **{f"value/{name}": value.cpu().numpy() for name, value in self.posterior.values.items()},
            **{f"buffer/{name}": buffer.cpu().numpy() for name, buffer in process.kernel.named_buffers().items()},
            **{f"given/{name}": array for name, array in (vars(self.given) if self.given else {}).items()},
        }

    def log_evidence(self) -> Array:
        """The mean over the settings."""
        return self.posterior.log_marginal().mean(0)

    def log_joint(self, rows: Observations) -> tuple[float, Array]:
        joint = self.posterior.log_joint(self.design.encode(rows))
        # Tasks with a kernel each have independent posteriors, so each is a mixture of its own.
        together = log_mean_exp(joint).sum() if self.posterior.process.latent else log_mean_exp(joint.sum(1))
        return float(together), log_mean_exp(joint)

    def components(self, rows: Observations) -> dict[str, tuple[int, Distribution]]:
        kernel = self.posterior.process.kernel
        if not isinstance(kernel, Sum) or len(kernel.parts) < 2:
            return {}
        encoded, found = self.design.encode(rows), dict[str, tuple[int, Distribution]]()
        for name, term in kernel.parts.items():
            means, variances = self.posterior.moments(encoded, name)
            column = next((find(named, self.design.described) for named in columns_named(term)), 0)
            found[_label(name, term)] = column, Mixture(means, variances, variances)
        return found

    def periods(self) -> dict[str, float]:
        kernel, values = self.posterior.process.kernel, self.posterior.values
        if not self.columns.is_series or not kernel.elementwise:  # a network's or a filter's are not the data's
            return {}
        terms = {kernel.name: (kernel, values)}
        if isinstance(kernel, Sum):
            terms = {_label(name, term): (term, kernel.values_of(name, values)) for name, term in kernel.parts.items()}
        return {
            label: float(own[key].median())
            for label, (term, own) in terms.items()
            if not any(find(column, self.design.described) for column in columns_named(term))
            for key, declared in reversed(term.hyperparameters.items())
            if declared.span is not None
        }

    def samples(self) -> dict[str, Array]:
        return {} if self.posterior.process.latent else self.posterior.samples(held=False)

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


def _label(name: str, term: Kernel) -> str:
    if not name.startswith(GROUP):
        return name
    joined = (" + " if isinstance(term, Sum) else " * ").join(_label(*part) for part in term.parts.items())
    return f"({joined})" if isinstance(term, Sum) else joined
