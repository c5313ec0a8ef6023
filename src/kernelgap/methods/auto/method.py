"""Choosing among structures by their evidence, and fitting the best."""

import json
import math
import shlex
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from numpy.polynomial import Polynomial
from pydantic import TypeAdapter

from kernelgap.data import Training
from kernelgap.errors import DataError
from kernelgap.hyperparameters import Inferred, Setting, Values
from kernelgap.inference import AutoInference
from kernelgap.inference.modes import guided
from kernelgap.inference.target import Target
from kernelgap.kernels import from_formula
from kernelgap.methods.auto.findings import findings_of
from kernelgap.methods.auto.structures import Structure, map_structures, series_structures, table_structure
from kernelgap.methods.base import Fitted, Method
from kernelgap.methods.fitted_gp import FittedGP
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
MOST_UNSELECTED, MOST_ROWS_TO_SELECT = 15, 600


@dataclass(frozen=True)
class Choice:
    """A named GP, which is all that `auto` decides."""

    formula: str
    model: GP
    inference: AutoInference

    @cached_property
    def method(self) -> GaussianProcess:
        return GaussianProcess(from_formula(self.formula), self.model, self.inference)

    @property
    def overrides(self) -> str:
        """Those that fit the same model from the shell."""
        words = [f"kernel.formula={self.formula}"]
        for group, part in (("model", self.model), ("inference", self.inference)):
            for key, value in vars(part).items():
                if isinstance(value, Inferred):
                    entries = (f"{name}:{number}" for name, number in vars(value).items() if number is not None)
                    words.append(f"{group}.{key}={{{','.join(entries)}}}")
                elif value != getattr(type(part)(), key):
                    words.append(f"{group}.{key}={str(value).lower()}")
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
        # A density grows without limit at a value that many rows share, which would draw a power or a noise to zero.
        tied = not untied_rows(y).all()
        warp: WarpName = "sqrt" if tied else "boxcox"
        # Only a filter makes a batch of likelihoods cheap, but a tiny series or many tasks gain nothing from it.
        filters = structure.state_space and len(training.columns.tasks) < 10 and len(y) >= FEWEST_ROWS_TO_FILTER
        model = GP(
            mean="linear" if structure.plane else None,
            noise_std=structure.noise if self.noise_std is None else self.noise_std,
            solver="state_space" if filters else "vecchia" if structure.neighbours else "auto",
            neighbours=structure.neighbours,
            warp=self.warp or (warp if _has_floor(training) and self.noise_std is None else "none"),
            outliers=self.noise_std != 0 if self.outliers is None else self.outliers,
            noise=self.noise or ("constant" if noise_is_known or tied else "varying"),
            calibrate=structure.calibrate,
        )
        return Choice(structure.formula, model, structure.inference)

    def _without_faults(self, training: Training) -> Training:
        return training if self.outliers is False else replace(training, rows=training.rows[~far_out(training.rows)])

    def _structures(self, training: Training) -> list[Structure]:
        if training.columns.is_series:
            return series_structures(training, self.period)
        if self.period is not None:
            raise DataError("method.period needs data with one input. A formula can place a cycle among several")
        return map_structures(training) if training.is_spatial else [table_structure(training, _numeric(training))]

    def _tried(self, structure: Structure, training: Training, seed: int) -> _Tried:
        choice, rng = self._choice(structure, training), np.random.default_rng(seed)
        process = choice.method.prepared(training, seed)[1]
        with process.threads(), torch.no_grad():
            target = Target.of(guided(process, rng), rng)
            return _Tried(choice, target.log_evidence + structure.head_start, target.values(target.modes[:1]))

    def _inputs_that_matter(self, training: Training, seed: int) -> list[Input]:
        """The inputs in order of their lengthscales, as far down that order as the evidence pays for the choice."""
        rows, columns = training.rows, _numeric(training)
        training = training.thinned(MOST_ROWS_TO_SELECT, seed)
        whole = self._tried(table_structure(training, columns), training, seed)
        lengthscales = next(value for name, value in whole.mode.items() if name.endswith("lengthscale")).numpy().ravel()
        table = pd.DataFrame(
            np.hstack([rows.x, rows.z]), columns=[column.name for column in training.columns.described]
        )
        turns = {
            column: np.ptp(table[column.name].dropna()) / length
            for column, length in zip(columns, lengthscales, strict=True)
        }
        # A covariate that was left out would join the mean, and evidence compares only kernels under one mean.
        inputs = sorted(
            (column for column in columns if column.name in training.columns.x), key=lambda column: -turns[column]
        )
        best, evidence, count = columns, whole.evidence, 1
        while count < len(inputs):
            fewer = [column for column in columns if column not in inputs[count:]]
            found = self._tried(table_structure(training, fewer), training, seed).evidence
            found -= math.log(math.comb(len(inputs), count))
            if found > evidence:
                best, evidence = fewer, found
            elif found < evidence - 10 and best is not columns:
                break
            count = max(count + 1, int(1.5 * count))
        return best

    def estimate(self, training: Training) -> Estimate:
        """It refuses what cannot be fitted, too."""
        training = self._without_faults(training)
        structures = self._structures(training)
        one = self._choice(structures[0], training).method.prepared(training, 0)[2]
        seconds = one.seconds * (1 + len(structures)) / 2 + structures[0].inference.seconds
        return replace(one, seconds=seconds, quicker=("kernel=matern32 inference=optimize", "fewer rows"))

    def fit(self, training: Training, seed: int) -> FittedAuto:
        clean = self._without_faults(training)
        structures, inputs = self._structures(clean), len(_numeric(clean))
        is_table = not (clean.columns.is_series or clean.is_spatial or clean.columns.geographic)
        if is_table and inputs > 2 and (inputs > MOST_UNSELECTED or len(clean.rows) < ROWS_FOR_AN_INPUT * inputs):
            structures = [table_structure(clean, self._inputs_that_matter(clean, seed))]
        choice, start = self._choice(structures[0], clean), None
        if len(structures) > 1:
            best = max((self._tried(structure, clean, seed) for structure in structures), key=lambda one: one.evidence)
            choice, start = best.choice, best.mode
        with quietly():
            plain = choice.method.plain_fit(training, seed, start=start)
        fitted = FittedAuto(self, choice.method.calibrated(plain), choice)
        fitted.findings = findings_of(plain, fitted) + fitted.findings
        return fitted

    def restore(self, training: Training, seed: int, state: dict[str, Array]) -> FittedAuto:
        """The choice is stored, so a later release's rules cannot change the model."""
        choice = TypeAdapter(Choice).validate_python(json.loads(state["choice"].tobytes()))
        return FittedAuto(self, choice.method.restore(training, seed, state), choice)


def _has_floor(training: Training) -> bool:
    """No value is negative, and some are near enough to zero to matter. They must not look about to cross it."""
    x, y = training.rows.x[:, 0], training.rows.y
    if len(y) < FEWEST_ROWS_FOR_A_FLOOR or y.min() < 0 or y.max() <= LEAST_RANGE_TO_WARP * y.min():
        return False
    if not training.columns.is_series or not y.all() or not np.ptp(x):
        return True
    thins_out_towards_zero = pd.Series(y).skew() < -0.3 and y.min() < 0.2 * y.max() and (y % 1).any()
    line, decay = Polynomial.fit(x, y, 1), Polynomial.fit(x, np.log(y), 1)
    is_straight = np.var(y - line(x)) < min(0.1 * y.var(), np.var(y - np.exp(decay(x))))
    return not thins_out_towards_zero and not (is_straight and line(x.max() + np.ptp(x) / 2) < 0)


def _numeric(training: Training) -> list[Input]:
    return [column for column in training.columns.described if not column.labels]


class FittedAuto(Wrapping):
    def __init__(self, method: Method, inner: Fitted, choice: Choice) -> None:
        super().__init__(method, inner)
        self.choice, self.formula = choice, choice.formula
        self.tags |= {"formula": choice.formula, "same_model": choice.overrides}

    def __repr__(self) -> str:
        return "\n".join(["auto found:", *(f"- {line}" for line in self.findings), f"Formula: {self.formula}"])

    @property
    def sketch(self) -> Fitted:
        return self.inner.sketch

    def condition(self, rows: Observations) -> Fitted:
        if isinstance(self.core, FittedGP) and not self.core.supports(rows):
            return self.method.fit(self.core.seen.given(rows), self.seed)
        fitted = FittedAuto(self.method, self.inner.condition(rows), self.choice)
        fitted.notes, fitted.findings = self.notes, self.findings
        return fitted

    def state(self) -> dict[str, Array]:
        return self.inner.state() | {"choice": np.frombuffer(json.dumps(asdict(self.choice)).encode(), np.uint8)}
