"""Outliers and varying noise, learned in turn with the fit from each row's error when it is left out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from kernelgap.data import Training
from kernelgap.data.geography import continuous_inputs
from kernelgap.hyperparameters import Values
from kernelgap.inference import Inference
from kernelgap.methods.base import section
from kernelgap.methods.design import Design
from kernelgap.methods.refining.outliers import contradicted, far_out, untied_rows, wild
from kernelgap.methods.refining.spread import Spread, Trait, traits_of
from kernelgap.models import GP
from kernelgap.models.posterior import Posterior
from kernelgap.models.process import Process
from kernelgap.observations import Array, Observations

FOLDS = 5
FEWEST_RECURRING = 3
LEAST_NOISE_SHARE = 0.02  # of a left-out row's variance; below it the errors say nothing of the noise
QUICK = 0.02  # seconds, for a likelihood
SETTLED = 0.25  # a change in the noise's log variance that is not worth another fit


def with_noise(encoded: Observations, log_factors: Array) -> Observations:
    return replace(encoded, z=np.column_stack([encoded.z, log_factors]))


@dataclass(frozen=True)
class Screen:
    """What becomes of each training row."""

    outliers: Array  # (N,)
    log_noise: Array  # (N,) of the factor on its noise variance, or (0,) where the noise is constant
    noise: Spread = field(default_factory=Spread)
    periods: Array = field(default_factory=lambda: np.empty(0))  # whose phases the noise may follow
    tail: Array = field(default_factory=lambda: np.zeros(2))  # the share and variance of outliers that recur

    @staticmethod
    def blank(rows: int, model: GP) -> Screen:
        return Screen(np.zeros(rows, bool), np.zeros(rows if model.noise == "varying" else 0))

    @property
    def varying(self) -> bool:
        return len(self.log_noise) > 0

    def encode(self, design: Design, rows: Observations) -> Observations:
        """All the training rows, outliers too."""
        return with_noise(design.encode(rows), self.log_noise) if self.varying else design.encode(rows)

    def is_near(self, other: Screen) -> bool:
        moved = np.sqrt(np.mean((self.log_noise - other.log_noise) ** 2)) if self.varying else 0.0
        return np.array_equal(self.outliers, other.outliers) and moved < SETTLED

    def state(self) -> dict[str, Array]:
        arrays = {name: array for name, array in vars(self).items() if name != "noise"}
        return arrays | {f"noise/{name}": array for name, array in self.noise.state().items()}

    @staticmethod
    def restored(state: dict[str, Array]) -> Screen:
        noise = Spread.restored(section(state, "noise/"))
        return Screen(state["outliers"], state["log_noise"], noise, state["periods"], state["tail"])


def traits_at(
    rows: Observations, training: Training, process: Process, periods: Array, means: Array
) -> dict[str, Trait]:
    level = (means - process.levels.level[rows.task]) / process.levels.unit[rows.task]
    rows = replace(rows, x=continuous_inputs(rows.x, training.rows.x, training.columns))
    return traits_of(rows, training.columns, periods.tolist(), level)


def _left_out(posterior: Posterior, warped: Observations, outliers: Array) -> tuple[Array, Array]:
    """Each row's mean and latent variance from the rows of other folds. Along a series, the folds take turns."""
    by_task, fold = warped.rows_by_task().values(), np.empty(len(warped), int)
    fold[np.concatenate(list(by_task))] = np.arange(len(warped)) % FOLDS
    means, variances = np.empty((2, len(warped)))
    for held in np.equal.outer(np.unique(fold), fold):
        # A task keeps its rows where it has no others.
        seen = ~outliers & (~held | ~np.isin(warped.task, warped.task[~held & ~outliers]))
        (means[held],), (variances[held],) = posterior.given(warped[seen]).moments(warped[held])
    return means, variances


def rescreened(screen: Screen, posterior: Posterior, design: Design, training: Training, model: GP) -> Screen:
    """By one setting of the hyperparameters. `model` says what to look for."""
    rows, process = training.rows, posterior.process
    warped = posterior.warped(screen.encode(design, rows))
    means, latent = _left_out(posterior, warped, screen.outliers)
    errors, unit = warped.y - means, process.levels.unit[rows.task]
    known = warped.y_err**2 + (1e-9 * process.scales.y_std * unit) ** 2
    noise = (float(posterior.values["noise_std"]) * unit) ** 2
    own = noise * np.exp(screen.log_noise) if screen.varying else noise
    variance = latent + own + known
    if model.noise == "varying" and np.median(own / variance) > LEAST_NOISE_SHARE:
        # What the other rows leave unknown grows with their noise, so it counts as a multiple of it.
        kept, inflation = ~screen.outliers, variance / (own + known)
        traits = traits_at(rows[kept], training, process, screen.periods, means[kept])
        parts = (inflation * noise)[kept], (inflation * known)[kept]
        spread = Spread.of(traits, errors[kept], *parts, tied=not untied_rows(rows.y).all())
        log_noise = spread(traits_at(rows, training, process, screen.periods, means))
        if spread.curves:
            variance = inflation * (noise * np.exp(log_noise) + known)
        centre = log_noise.mean()  # the level of the noise stays with `noise_std`
        screen = replace(screen, noise=replace(spread, constant=spread.constant - centre), log_noise=log_noise - centre)
    if not model.outliers:
        return screen
    outliers = contradicted(warped, errors, np.sqrt(variance), training.columns.is_series)
    recurring = outliers & ~wild(rows, outliers)
    if recurring.sum() < FEWEST_RECURRING:
        return replace(screen, outliers=outliers, tail=np.zeros(2))
    tail = np.array([recurring.mean(), np.median((errors / unit)[recurring] ** 2)])
    return replace(screen, outliers=outliers, tail=tail)


def screened(
    build: Callable[[Screen, Values | None], Process],
    periods: Callable[[Posterior], Array],
    quick: Inference,
    design: Design,
    training: Training,
    model: GP,
    start: Values | None,
    rng: np.random.Generator,
) -> tuple[Screen, Values | None]:
    """Fit roughly and screen, in turn, until little changes. Then the screen, and where the last fit should start."""
    blank = Screen.blank(len(training.rows), model)
    screen = replace(blank, outliers=far_out(training.rows)) if model.outliers else blank
    process = build(screen, start)
    for _ in range(3 if process.seconds(1) < QUICK else 2 if process.seconds(1) < 1 else 1):
        rough = quick.run(process, rng).typical
        before, screen = screen, rescreened(replace(screen, periods=periods(rough)), rough, design, training, model)
        process = build(screen, rough.values)
        if not 0.7 < process.scales.y_std / rough.process.scales.y_std < 1.4:  # the outliers had misled that fit
            process = build(screen, None)
        if screen.is_near(before):
            break
    if not screen.outliers.any() and not screen.noise.curves:
        return blank, start if process.seconds(1) < QUICK else process.start  # if it is cheap, the very same search
    return screen, process.start
