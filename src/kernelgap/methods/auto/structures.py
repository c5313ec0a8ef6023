"""The formulas that are worth trying on a table, from its shape and its cycles.

Priors are `relative`: a variance counts in the training variance, and a lengthscale in the span of its input.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernelgap.data import Training
from kernelgap.data.cycles import Cycle, shown_cycles
from kernelgap.data.geography import continuous_inputs
from kernelgap.hyperparameters import Inferred
from kernelgap.inference import AutoInference
from kernelgap.methods.refining.calibration import ROWS_FOR_BACKTESTS
from kernelgap.methods.rivals.series import periods_of, step_of
from kernelgap.observations import Input

HEAD_START = 4.0  # nats, for the formula that usually suits data of its shape
MOST_SEARCHED_ROWS = 2000
MOST_HARMONICS = 8
MOST_FITTED_PLACES, MOST_FITTED_STEPS = 50_000, 40_000
PLACES_FOR_MORE_NEIGHBOURS = 20_000
MOST_EXACT_TABLE_ROWS, MOST_FITTED_TABLE_ROWS = 3000, 3000
NOISE, WIDE_NOISE = Inferred(relative=0.2, spread=1.1), Inferred(relative=0.15, spread=1.5)


@dataclass(frozen=True)
class Structure:
    formula: str
    noise: Inferred = NOISE
    calibrate: bool = True
    state_space: bool = False
    head_start: float = 0.0
    inference: AutoInference = AutoInference(seconds=0.3)  # noqa: RUF009
    neighbours: int | None = None  # with them, the solver is Vecchia's
    plane: bool = False  # whether the mean is linear in the inputs


def prior(relative: float, spread: float) -> str:
    return f"{{relative: {relative:.2g}, spread: {spread:g}}}"


def named(columns: Sequence[Input]) -> str:
    """As a formula's brackets hold them."""

    def quoted(name: str) -> str:
        quote = next((quote for quote in "'\"`" if quote not in name), "`")
        return name if name.isidentifier() else f"{quote}{name}{quote}"

    return ", ".join(quoted(column.name) for column in columns)


def _term(kernel: str, lengthscale: tuple[float, float], variance: tuple[float, float], columns: str = "") -> str:
    priors = f"lengthscale={prior(*lengthscale)}, variance={prior(*variance)}"
    return f"{kernel}({columns}, {priors})" if columns else f"{kernel}({priors})"


def _period(cycle: Cycle) -> str:
    if cycle.exact:
        return cycle.name or f"{cycle.period:.10g}"
    return f"{{start: {cycle.period:.7g}, low: {0.7 * cycle.period:.3g}, high: {1.4 * cycle.period:.3g}}}"


@dataclass(frozen=True)
class _Series:
    cycles: list[Cycle]
    even: bool
    span: float
    step: float
    covariates: str  # the numeric ones

    def season(self, cycle: Cycle, harmonics: int, variance: float, lasts: tuple[float, float]) -> str:
        """A cycle that keeps its shape for about `lasts` periods."""
        harmonics = int(np.clip(cycle.period / self.step / 2 + 0.01, 1, harmonics)) if self.even else harmonics
        shape = f"harmonics={harmonics}, lengthscale={prior(0.9, 0.9)}, variance={prior(variance, 2.2)}"
        drift = prior(lasts[0] * cycle.period / self.span, lasts[1])
        return f"periodic(period={_period(cycle)}, {shape}) * matern12(lengthscale={drift})"


def _short_series(series: _Series, rows: int) -> list[Structure]:
    """A slope, a slow swing, a walk and seasons; or a smooth curve and seasons; or one function of any smoothness."""
    line = f"linear(variance={prior(0.16, 1.8)})"
    swings = [line, _term("matern32", (0.4, 0.8), (0.11, 0.9)), _term("matern12", (0.75, 1.3), (0.035, 1.1))]
    seasons = [
        series.season(cycle, MOST_HARMONICS, 0.16, (80, 0.8) if cycle.name else (30, 1.6)) for cycle in series.cycles
    ]
    slopes = [f"linear({series.covariates}, variance={prior(0.05, 2.5)})"] if series.covariates else []
    lead = HEAD_START if series.even else -HEAD_START
    structures = [
        Structure(" + ".join(swings + seasons + slopes), state_space=True, head_start=lead),
        Structure(" + ".join([f"matern(nu={prior(0.8, 0.9)})", *slopes]), calibrate=series.even or rows < 25),
    ]
    if seasons:
        curve = _term("matern52", (2, 1.5), (3, 2.5))
        structures.append(
            Structure(" + ".join([line, curve, *seasons, *slopes]), state_space=True, head_start=lead - HEAD_START)
        )
    if slopes and rows >= 30:
        effects = [_term("matern52", (0.7, 1.0), (0.2, 2.0), series.covariates)]
        effects += [f"{slopes[0]} * periodic(period={_period(cycle)}, harmonics=2)" for cycle in series.cycles[:1]]
        structures.append(Structure(" + ".join(swings + seasons + slopes + effects), head_start=lead - 1))
    return structures


def _long_series(series: _Series, rows: int) -> Structure:
    """Three scales, and each cycle, the shortest at two rates of drift. Covariates join the mean, and the helpers."""
    step, huge = series.step / series.span, rows > 2 * MOST_FITTED_STEPS  # a row costs the square of the harmonics
    terms = [f"linear(variance={prior(0.05, 2.5)})", _term("matern32", (0.15, 1.2), (0.3, 2))]
    terms += [_term("matern12", (min(50 * step, 0.1), 1.5), (0.1, 3)), _term("matern32", (4 * step, 1), (0.03, 3))]
    for place, cycle in enumerate(series.cycles):
        harmonics, variance = (6, 0.05) if place else (MOST_HARMONICS, 0.2)
        terms.append(series.season(cycle, harmonics // 2 if huge else harmonics, variance, (80, 1.3)))
    if series.cycles and not huge:
        terms.append(series.season(series.cycles[0], 3, 0.03, (2, 1.2)))
    inference = AutoInference(seconds=1.5, rows=MOST_FITTED_STEPS if rows > MOST_FITTED_STEPS else None)
    return Structure(" + ".join(terms), WIDE_NOISE, state_space=True, inference=inference)


def series_structures(training: Training, period: float | list[float] | None) -> list[Structure]:
    rows, step = training.rows, step_of(training)
    x = rows.x[max(rows.rows_by_task().values(), key=len), 0]
    spacing = step.size if step else float(np.median(np.diff(np.unique(x)))) if np.ptp(x) else 1.0
    if period is None:
        cycles = shown_cycles(training, step)
    else:
        cycles = [Cycle(given, True) for given in sorted(periods_of(training, step, period, 1))]
    numeric = [column for column in training.columns.described[1:] if not column.labels]
    series = _Series(cycles, step is not None, float(np.ptp(rows.x)) or 1.0, spacing, named(numeric))
    structures = _short_series(series, len(rows)) if len(x) < ROWS_FOR_BACKTESTS else [_long_series(series, len(x))]
    if period is not None:
        return [structure for structure in structures if "periodic" in structure.formula]
    if step is None and 20 <= len(x) <= MOST_SEARCHED_ROWS:  # uneven rows can show a period below their spacing
        slopes = f" + linear({series.covariates})" if series.covariates and len(x) < ROWS_FOR_BACKTESTS else ""
        formula = f"periodic(harmonics={MOST_HARMONICS}) + {_term('matern12', (0.1, 2), (0.03, 2.5))}{slopes}"
        structures.append(Structure(formula, NOISE, len(x) >= ROWS_FOR_BACKTESTS, True, -2 * HEAD_START))
    return structures


def map_structures(training: Training) -> list[Structure]:
    """A small map gets one function of any smoothness, perhaps with a grain. A large one can show two scales."""
    rows = int(np.bincount(training.rows.task).max())
    numeric = named([column for column in training.columns.described[2:] if not column.labels])
    effects = [f"linear({numeric}, variance={prior(0.1, 2.5)})"] if numeric else []
    if rows < ROWS_FOR_BACKTESTS:
        priors = f"nu={prior(1, 0.8)}, lengthscale={prior(0.25, 1.3)}, variance={prior(1, 1.5)}"
        shapes = [[f"matern({shape}=true, {priors})", *effects] for shape in ("isotropic", "rotated")]
        shapes += [[*shapes[0], _term("matern52", (0.7, 1.0), (0.2, 2.0), numeric)]] if numeric else []
        return [Structure(" + ".join(terms)) for terms in shapes]
    scales = [
        ("matern32", (min(0.1, 3 / rows**0.5), 1.3), (0.3, 2)),
        ("matern32", (min(0.3, 30 / rows**0.5), 1.3), (0.3, 2)),
    ]
    formula = " + ".join(_term(*scale, "rotated=true") for scale in scales)
    inference = AutoInference(samples=1, rows=MOST_FITTED_PLACES)
    longitudes = [
        continuous_inputs(training.rows.x, training.rows.x, training.columns)[:, dim]
        for dim in training.columns.geographic[:1]
    ]
    # In degrees, a plane suits a region, and not a globe or a pole.
    plane = all(np.ptp(degrees) < 90 for degrees in longitudes)
    neighbours = 16 if rows < PLACES_FOR_MORE_NEIGHBOURS else 20
    return [Structure(formula, WIDE_NOISE, inference=inference, neighbours=neighbours, plane=plane)]


def table_structure(training: Training, columns: Sequence[Input]) -> Structure:
    """One function of these numeric columns that differs by label as far as the data show."""
    rows = int(np.bincount(training.rows.task).max())
    labelled = [column for column in training.columns.described if column.labels]
    factors = [f"category({named([column])}, rank=0, shared={prior(5, 1.5)})" for column in labelled]
    if columns:
        scale = f"lengthscale={prior(0.5 * len(columns) ** 0.5, 1.5)}, variance={prior(1, 2)}"
        # Learning the smoothness costs more than it gains where the rows are many.
        function = (
            f"matern({named(columns)}, nu={prior(1.5, 0.8)}, "
            if rows < ROWS_FOR_BACKTESTS
            else f"matern32({named(columns)}, "
        )
        factors.insert(0, f"{function}{scale})")
    large = rows > MOST_EXACT_TABLE_ROWS
    inference = AutoInference(seconds=0.5, rows=MOST_FITTED_TABLE_ROWS if large else None)
    return Structure(" * ".join(factors), WIDE_NOISE, inference=inference, neighbours=40 if large else None)
