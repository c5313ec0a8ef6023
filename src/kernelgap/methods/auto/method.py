"""Choosing among structures by their evidence, and fitting the best."""

import json
import math
import shlex
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import torch
from pydantic import TypeAdapter

from kernelgap.data import Training
from kernelgap.errors import DataError
from kernelgap.hyperparameters import Inferred, Setting, Values
from kernelgap.inference import AutoInference
from kernelgap.inference.modes import guided
from kernelgap.inference.target import Target
from kernelgap.kernels import from_formula
from kernelgap.methods.auto.findings import findings_of
from kernelgap.methods.auto.structures import Structure, series_structures, table_structure
from kernelgap.methods.base import Fitted, Method
from kernelgap.methods.gaussian_process import GaussianProcess
from kernelgap.methods.refining.outliers import far_out, untied_rows
from kernelgap.methods.rivals.series import check_period
from kernelgap.methods.wrapping import Wrapping
from kernelgap.models import GP
from kernelgap.models.gp import NoiseName
from kernelgap.models.warp import WarpName
from kernelgap.observations import Array, Input, Observations
from kernelgap.runtime.estimate import Estimate, quietly

FEWEST_ROWS_FOR_A_FLOOR = 12  # fewer may all be positive by chance
FEWEST_ROWS_TO_FILTER = 45
LEAST_RANGE_TO_WARP = 1.2  # the largest value over the smallest
ROWS_FOR_AN_INPUT = 30  # with fewer, lengthscales alone cannot tell which inputs matter
MOST_ROWS_TO_SELECT = 1000


@dataclass(frozen=True)
class Choice:
    """A named GP, which is all that `auto` decides."""

    formula: str
    model: GP
    seconds: float

    @cached_property
    def method(self) -> GaussianProcess:
        return GaussianProcess(from_formula(self.formula), self.model, AutoInference(seconds=self.seconds))

    @property
    def overrides(self) -> str:
        """Those that fit the same model from the shell."""
        words = [f"kernel.formula={self.formula}", f"inference.seconds={self.seconds:g}"]
        for key, value in vars(self.model).items():
            if isinstance(value, Inferred):
                entries = ",".join(f"{name}:{number}" for name, number in vars(value).items() if number is not None)
                words.append(f"model.{key}={{{entries}}}")
            elif value != getattr(GP(), key):
                words.append(f"model.{key}={str(value).lower()}")
        return shlex.join(words)


@dataclass(frozen=True)
class _Tried:
    choice: Choice
    evidence: float
    mode: Values


@dataclass(frozen=True)
class Auto(Method):
    """Finds a trend, cycles, roughness and the covariates' part, and averages over what stays uncertain.

    An argument that is None is left to the data. The first four are those of `GP`.

    Args:
        warp: By default a Box-Cox power, where no value is negative.
        outliers: By default they lose their weight.
        noise: By default it may vary, unless `noise_std` is a number.
        noise_std: In units of y.
        period: The cycles of a series, in units of x; days for dates.

    >>> fitted = kg.fit(data, Auto(outliers=False))
    >>> "periodic" in fitted.formula
    True
    """

    warp: WarpName | None = None
    outliers: bool | None = None
    noise: NoiseName | None = None
    noise_std: Setting = None
    period: float | list[float] | None = None

    def __post_init__(self) -> None:
        GP(noise_std=self.noise_std, warp=self.warp, noise=self.noise)
        check_period(self.period)

    def _choice(self, structure: Structure, training: Training) -> Choice:
        y, noise_is_known = training.rows.y, isinstance(self.noise_std, int | float | list)
        positive = len(y) >= FEWEST_ROWS_FOR_A_FLOOR and y.min() >= 0 and y.max() > LEAST_RANGE_TO_WARP * y.min()
        # A density grows without limit at a value that many rows share, which would draw a power or a noise to zero.
        tied = not untied_rows(y).all()
        warp: WarpName = "sqrt" if tied else "boxcox"
        # Only a filter makes a batch of likelihoods cheap, but a tiny series or many tasks gain nothing from it.
        filters = structure.state_space and len(training.columns.tasks) < 10 and len(y) >= FEWEST_ROWS_TO_FILTER
        model = GP(
            noise_std=structure.noise if self.noise_std is None else self.noise_std,
            solver="state_space" if filters else "auto",
            warp=self.warp or (warp if positive and self.noise_std is None else "none"),
            outliers=self.noise_std != 0 if self.outliers is None else self.outliers,
            noise=self.noise or ("constant" if noise_is_known or tied else "varying"),
            calibrate=structure.calibrate,
        )
        return Choice(structure.formula, model, structure.seconds)

    def _without_faults(self, training: Training) -> Training:
        return training if self.outliers is False else replace(training, rows=training.rows[~far_out(training.rows)])

    def _structures(self, training: Training) -> list[Structure]:
        if training.columns.is_series:
            return series_structures(training, self.period)
        if self.period is not None:
            raise DataError("method.period needs data with one input. A formula can place a cycle among several")
        return [table_structure(training, _numeric(training))]

    def _tried(self, structure: Structure, training: Training, seed: int) -> _Tried:
        choice, rng = self._choice(structure, training), np.random.default_rng(seed)
        process = choice.method.prepared(training, seed)[1]
        with process.threads(), torch.no_grad():
            target = Target.of(guided(process, rng), rng)
            return _Tried(choice, target.log_evidence + structure.head_start, target.values(target.modes[:1]))

    def _with_fewer_inputs(self, whole: _Tried, training: Training, seed: int) -> _Tried:
        """The inputs in order of their lengthscales, as far down that order as the evidence pays for the choice."""
        columns = _numeric(training)
        spans = np.ptp(whole.choice.method.process(training)[0].known, axis=0)
        spans = spans[[training.columns.described.index(column) for column in columns]]
        lengthscales = next(value for name, value in whole.mode.items() if name.endswith("lengthscale"))
        order, best, count = np.argsort(-spans / lengthscales.numpy().ravel()), whole, 1
        while count < len(columns):
            structure = table_structure(training, [columns[dim] for dim in sorted(order[:count])])
            choices = math.log(math.comb(len(columns), count))
            tried = self._tried(replace(structure, head_start=-choices), training, seed)
            if tried.evidence < best.evidence - 10 and best is not whole:
                break
            best, count = max(best, tried, key=lambda one: one.evidence), max(count + 1, int(1.5 * count))
        return best

    def check(self, training: Training) -> None:
        self.estimate(training)

    def estimate(self, training: Training) -> Estimate:
        training = self._without_faults(training)
        structures = self._structures(training)
        seconds = self._choice(structures[0], training).method.prepared(training, 0)[2].seconds
        quicker = ("kernel=matern32 inference=optimize", "fewer rows")
        return Estimate(seconds * (1 + len(structures)) / 2 + structures[0].seconds, quicker)

    def fit(self, training: Training, seed: int) -> "FittedAuto":
        clean = self._without_faults(training)
        structures, inputs = self._structures(clean), len(_numeric(clean))
        choice, start = self._choice(structures[0], clean), None
        selects = (
            not clean.columns.is_series
            and inputs > 2
            and len(clean.rows) < min(ROWS_FOR_AN_INPUT * inputs, MOST_ROWS_TO_SELECT)
        )
        if len(structures) > 1 or selects:
            best = max((self._tried(structure, clean, seed) for structure in structures), key=lambda one: one.evidence)
            best = self._with_fewer_inputs(best, clean, seed) if selects else best
            choice, start = best.choice, best.mode
        with quietly():
            plain = choice.method.plain_fit(training, seed, start=start)
        fitted = FittedAuto(self, choice.method.calibrated(plain), choice)
        fitted.findings = findings_of(plain) + fitted.findings
        return fitted

    def restore(self, training: Training, seed: int, state: dict[str, Array]) -> "FittedAuto":
        """The choice is stored, so a later release's rules cannot change the model."""
        choice = TypeAdapter(Choice).validate_python(json.loads(state["choice"].tobytes()))
        return FittedAuto(self, choice.method.restore(training, seed, state), choice)


def _numeric(training: Training) -> list[Input]:
    return [column for column in training.columns.described if not column.labels]


class FittedAuto(Wrapping):
    def __init__(self, method: Method, inner: Fitted, choice: Choice) -> None:
        super().__init__(method, inner)
        self.choice, self.formula = choice, choice.formula
        self.tags |= {"formula": choice.formula, "same_model": choice.overrides}

    def __repr__(self) -> str:
        return "\n".join(["auto found:", *(f"- {line}" for line in self.findings), f"Formula: {self.formula}"])

    def condition(self, rows: Observations) -> "FittedAuto":
        return FittedAuto(self.method, self.inner.condition(rows), self.choice)

    def state(self) -> dict[str, Array]:
        return self.inner.state() | {"choice": np.frombuffer(json.dumps(asdict(self.choice)).encode(), np.uint8)}
