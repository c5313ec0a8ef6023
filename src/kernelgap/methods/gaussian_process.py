"""The GP as a method."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import torch

from kernelgap.data import Training
from kernelgap.errors import DataError, KernelgapError
from kernelgap.hyperparameters import Values
from kernelgap.inference import AutoInference, Inference, Optimize
from kernelgap.inference.modes import guided
from kernelgap.kernels import Kernel, Matern
from kernelgap.kernels.foreign import as_kernel
from kernelgap.methods.base import Fitted, Method, section
from kernelgap.methods.design import Design
from kernelgap.methods.fitted_gp import FittedGP, checked, periods_in
from kernelgap.methods.refining import helpers
from kernelgap.methods.refining.calibration import ROWS_FOR_BACKTESTS, Calibrated, Calibration
from kernelgap.methods.refining.screen import Screen, screened
from kernelgap.models import GP, Deep
from kernelgap.models.mean import MIN_ROWS_FOR_A_UNIT, Levels
from kernelgap.models.posterior import Posterior
from kernelgap.models.process import Process
from kernelgap.models.warp import Warp
from kernelgap.observations import Array, Observations
from kernelgap.runtime.estimate import Estimate
from kernelgap.runtime.resources import THREADED_ROWS, find_device, threads

INFERENCE_STREAM, SCREENING_STREAM = 1, 2  # these keep a fit's random numbers apart from those that drew the data
SURELY_SMALL = 500  # rows, which every solver takes
OTHER_UNITS = 10.0  # a task whose values are so many times larger than the others' has units of its own


@dataclass(frozen=True)
class GaussianProcess(Method):
    """A kernel, a model and an inference method.

    Args:
        kernel: One of `kernelgap.kernels`, or GPyTorch's.
        model: One of `kernelgap.models`.
        inference: One of `kernelgap.inference`. None is `AutoInference`.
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

    def process(
        self, training: Training, seed: int = 0, screen: Screen | None = None, design: Design | None = None
    ) -> tuple[Design, Process]:
        design, device = design or Design.of(self.kernel, training), find_device(self.device)
        screen = screen or Screen.blank(len(training.rows), self.model)
        train, reach = screen.encode(design, training.rows), design.encode(training.reach).x
        train = train[~screen.outliers] if screen.outliers.any() else train
        with threads(0):
            process = Process.of(
                design.kernel, self.model, train, reach, seed, device, design.inputs, design.covariates
            )
        return design, process

    @property
    def _inference(self) -> Inference:
        return self.inference or AutoInference()

    def prepared(
        self, training: Training, seed: int, asked: Sequence[Observations] = ()
    ) -> tuple[Design, Process, Estimate]:
        """With its solvers chosen. It refuses what cannot be fitted, or scored with rows that will be `asked`."""
        _refuse_unknown_units(training)
        if training.columns.geographic and isinstance(self.model, Deep):
            raise KernelgapError("model=deep maps the inputs itself, and knows no sphere. Use model=gp")
        design, process = self.process(training, seed)
        self._inference.check(process)
        process = process.affording(*self._inference.work(process))
        for rows in asked:
            if process.longest + len(rows) > SURELY_SMALL:
                process.on(process.rows + Screen.blank(len(rows), self.model).encode(design, rows)).affording(1)
        return design, process, self._estimate(process)

    def check(self, training: Training) -> None:
        self.prepared(training, 0)

    def fit(self, training: Training, seed: int) -> Fitted:
        return self.calibrated(self.plain_fit(training, seed))

    def plain_fit(
        self, training: Training, seed: int, asked: Sequence[Observations] = (), start: Values | None = None
    ) -> FittedGP:
        """Before calibration. With a `start`, from a fit to nearly the same rows, it does not search again."""
        design, process, estimate = self.prepared(training, seed, asked)
        estimate.announce("This fit")
        screen, exact = Screen.blank(len(training.rows), self.model), process.parts.solving.exact
        rng, screening = (np.random.default_rng([seed, stream]) for stream in (INFERENCE_STREAM, SCREENING_STREAM))

        def build(screen: Screen, start: Values | None, rng: np.random.Generator = screening) -> Process:
            changed = screen.outliers.any() or screen.log_noise.any()
            own = self.process(training, seed, screen, design)[1].solved(exact=exact) if changed else process
            return guided(replace(own, start=start).affording(*self._inference.work(own)), rng)

        def periods(posterior: Posterior) -> Array:
            return np.unique(list(periods_in(posterior, design).values()) if training.columns.is_series else [])

        with process.threads(), torch.no_grad():
            if self.model.outliers or screen.varying:
                quick = AutoInference(samples=1, rows=getattr(self._inference, "rows", None))
                screen, start = screened(build, periods, quick, design, training, self.model, start, screening)
            posterior = self._inference.run(build(screen, start, rng), rng, training.truth)
        return FittedGP(self, training, seed, design, checked(posterior), screen, self.model).described()

    def calibrated(self, plain: FittedGP) -> Fitted:
        calibration, findings = Calibration.of(plain) if self.model.calibrate else (None, ())
        fitted = _wrapped(plain, calibration)
        fitted.findings += findings
        return fitted

    def restore(self, training: Training, seed: int, state: dict[str, Array]) -> Fitted:
        """What a kernel took from the data is stored too, so that a later release's rules cannot change the model."""

        def tensors(prefix: str) -> dict[str, torch.Tensor]:
            return {name: torch.tensor(array) for name, array in section(state, prefix).items()}

        screen = Screen.restored(stored) if (stored := section(state, "screen/")) else None
        design = Design.of(self.kernel, training, bool(state["jointly"]))
        process = replace(self, device="cpu").process(training, seed, screen, design)[1]
        parts = replace(
            process.parts,
            kernel=process.kernel.with_buffers(tensors("buffer/")),
            mean=replace(process.parts.mean, usable=np.broadcast_to(state["usable"], process.parts.mean.usable.shape)),
            levels=Levels(state["level"], state["unit"]),
            warp=Warp(**stored) if (stored := section(state, "warp/")) else None,
        )
        process = replace(process, parts=parts).solved(exact=bool(state["exact"]), guide=tensors("guide/") or None)
        part = int(state["fitted_rows"]) if "fitted_rows" in state else None
        posterior = Posterior(process, tensors("value/"), integrated=bool(state["integrated"]), fitted_rows=part)
        plain = FittedGP(self, training, seed, design, posterior, screen, self.model)
        plain = plain.condition(Observations(**stored)) if (stored := section(state, "given/")) else plain
        return _wrapped(plain, Calibration.restored(stored) if (stored := section(state, "calibration/")) else None)

    def _estimate(self, process: Process) -> Estimate:
        quicker, (likelihoods, settings) = [], self._inference.work(process)
        if not isinstance(self._inference, Optimize) and not process.latent:
            quicker.append("inference=optimize")
        solvers = {group.kind.name for group in process.groups}
        if process.parts.solving.name in ("dense", "toeplitz"):
            quicker.append("model.solver=auto")
        if "vecchia" in solvers:
            quicker.append("fewer model.neighbours")
        if solvers != {"state_space"}:
            quicker.append("kernel=matern32 or seasonal" if process.scales.dims == 1 else "kernel=matern32")
        free = [declared for declared in process.hyperparameters.values() if not declared.held]
        if any(declared.span is not None for declared in free):  # each likely period is a start of its own
            likelihoods *= 4
        seconds = process.seconds(likelihoods, settings)
        if self.model.outliers or self.model.noise == "varying":
            seconds += process.seconds(likelihoods / 3, 1 if "vecchia" in solvers else 3)
        if self.model.calibrate and process.longest >= ROWS_FOR_BACKTESTS:
            seconds += process.seconds(0, 0.5 if "vecchia" in solvers else 3) + 4e-4 * min(
                len(process.rows), helpers.MOST_ROWS
            )
        is_threaded = process.threaded_rows > THREADED_ROWS and seconds > 0.1
        return Estimate(1.6 * seconds + 0.03 * min(len(free), 10), (*quicker, "fewer rows"), is_threaded)


def _wrapped(plain: FittedGP, calibration: Calibration | None) -> Fitted:
    return Calibrated(plain, calibration) if calibration or plain.screen.tail[0] else plain


def _refuse_unknown_units(training: Training) -> None:
    """Tasks share a kernel in their own units, which two rows cannot show."""
    rows = training.rows
    short = np.bincount(rows.task) < MIN_ROWS_FOR_A_UNIT
    if not short.any() or short.all():
        return
    by_task = pd.Series(rows.y).groupby(rows.task)
    spread, size = by_task.std().fillna(0).to_numpy(), pd.Series(np.abs(rows.y)).groupby(rows.task).max().to_numpy()
    larger = (spread > OTHER_UNITS * spread[~short].max()) | (size > 3 * OTHER_UNITS * size[~short].max())
    if spread[~short].any() and (odd := short & larger).any():
        raise DataError(
            f"Task {training.columns.tasks[odd.argmax()]!r} has far larger values than the others, and too few rows "
            f"to show its own spread. Give it at least {MIN_ROWS_FOR_A_UNIT} training rows, or leave it out"
        )
