"""The cycles in a series: the calendar's, and those that its values show."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from kernelgap.data.steps import Step
from kernelgap.data.training import Training
from kernelgap.kernels.periodogram import periodogram
from kernelgap.kernels.periods import calendar_cycles
from kernelgap.observations import CYCLES, Array, Observations

MOST_HARMONICS = 6
MOST_ROWS = 20_000
MOST_FOUND = 2
LEAST_REPEATS = 2.5
LEAST_CALENDAR_REPEATS = 1.3
TESTED_REPEATS = 10
MOST_WHOLE_STEPS = 30  # a longer period is a whole number of steps by chance
OVERSAMPLING = 8


def harmonics(t: Array, period: float, spacing: float, most: int = MOST_HARMONICS) -> Array:
    """A cosine and a sine for each harmonic that rows of this spacing can show, (N, 2 H)."""
    count = int(np.clip(period / spacing / 2 + 1e-6, 1, most))
    angles = np.outer(t, 2 * np.pi / period * np.arange(1, count + 1))
    return np.stack([np.cos(angles), np.sin(angles)], -1).reshape(len(t), -1)


class _Search:
    """Harmonic regression against noise that is autoregressive, so that a wandering level is taken for no cycle."""

    def __init__(self, t: Array, y: Array, known: list[float]) -> None:
        self.t, self.span = t - t[0], t[-1] - t[0]
        self.spacing = float(np.median(np.diff(np.unique(t))))
        basis = np.hstack(
            [np.vander(self.t / self.span, 2), *(harmonics(self.t, period, self.spacing) for period in known)]
        )
        rest = y - basis @ np.linalg.lstsq(basis, y)[0]
        memory = np.clip(rest[1:] @ rest[:-1] / max(rest @ rest, 1e-300), 1e-3, 0.99)
        self.carry = memory ** np.maximum(np.diff(t) / self.spacing, 0.3)
        self.known = np.linalg.qr(self.whitened(basis))[0]
        self.rest = self.beyond_known(y[:, None])[:, 0]

    def whitened(self, columns: Array) -> Array:
        return (columns[1:] - self.carry[:, None] * columns[:-1]) / np.sqrt(1 - self.carry[:, None] ** 2)

    def beyond_known(self, columns: Array) -> Array:
        white = self.whitened(columns)
        return white - self.known @ (self.known.T @ white)

    def evidence(self, period: float) -> float:
        """In nats, by Schwarz's criterion, for the best number of harmonics."""
        columns, rows = self.beyond_known(harmonics(self.t, period, self.spacing)), len(self.rest)
        gram = columns.T @ columns
        root = np.linalg.cholesky(gram + (1e-8 * gram.max() + 1e-9) * np.eye(len(gram)))
        explained = (np.linalg.solve(root, columns.T @ self.rest) ** 2).cumsum()[1::2] / (self.rest @ self.rest)
        counts = np.arange(1, len(explained) + 1)
        free = np.maximum(rows - self.known.shape[1] - 2 * counts, 0)
        return float(np.max(-free / 2 * np.log(np.maximum(1 - explained, 1e-12)) - counts * np.log(rows)))

    def peaks(self) -> Array:
        """The frequencies that stand highest above their surroundings."""
        step = 1 / (OVERSAMPLING * self.span)
        count = min(int(0.5 / self.spacing / step) + 2, 2**17)
        power = periodogram(self.t[1:], self.rest, step, count)
        around = median_filter(power[::OVERSAMPLING], 41, mode="mirror").repeat(OVERSAMPLING)[:count]
        padded = np.r_[power, 0.0]
        tops = np.flatnonzero((power[1:] >= power[:-1]) & (power[1:] >= padded[2:])) + 1
        tops = tops[(tops >= LEAST_REPEATS * OVERSAMPLING) & (power[tops] > 1.5 * np.log(count) * around[tops])]
        return step * tops[np.argsort(-power[tops])[:3]]

    def best(self) -> float | None:
        """A peak may be a harmonic of the cycle. A whole number of steps needs less evidence than any other period."""
        cost, scores = np.log(len(self.rest)) + 3, dict[float, float]()
        for peak in self.peaks() if self.rest.any() else ():
            for multiple in range(1, int(min(4, peak * self.span / LEAST_REPEATS)) + 1):
                nearby = multiple / (peak + np.linspace(-1, 1, 5) / (OVERSAMPLING * self.span))
                scores |= {period: self.evidence(period) - cost for period in nearby}
                whole = round(nearby[2] / self.spacing) * self.spacing
                scores[whole] = self.evidence(whole) - cost + 3
        return float(max(scores, key=scores.__getitem__)) if scores and max(scores.values()) > 0 else None


def cycles_of(training: Training, step: Step | None, repeats: float) -> list[float]:
    """The periods, shortest first, of the calendar's cycles that fit the longest series, and of those found in it.

    They are along the first input, on the scale of `Step.evened`.
    """
    rows = training.rows[max(training.rows.rows_by_task().values(), key=len)]
    t = rows.x[:, 0] if step is None else step.evened(rows.x[:, 0])
    if len(np.unique(t)) < 4:
        return []
    dated = training.columns.dates[0]
    spacing = float(np.median(np.diff(np.unique(t))))
    cycles = calendar_cycles(2 * spacing, (np.ptp(t) + spacing) / repeats) if dated else []
    for _ in range(MOST_FOUND if len(np.unique(t[-MOST_ROWS:])) >= 12 else 0):
        if (found := _Search(t[-MOST_ROWS:], rows.y[-MOST_ROWS:], cycles).best()) is None:
            break
        # A peak that is left beside a harmonic of a known cycle is that cycle's drift.
        drift = max(0.03, 2 * found / np.ptp(t))
        if any(
            cycle / found > 0.9 and abs(cycle / found / round(cycle / found) - 1) < drift
            for cycle in cycles
            if cycle < 30 * found
        ):
            break
        cycles.append(found)
    return sorted(cycles)


@dataclass(frozen=True)
class Cycle:
    period: float
    exact: bool  # the calendar's, the user's, or a whole number of steps
    name: str = ""  # in the calendar


def _to_test(series: Observations, period: float) -> Observations:
    """Its last cycles, thinned at random if they hold many rows."""
    recent = series[-max(MOST_ROWS, np.sum(series.x[:, 0] > series.x[-1, 0] - 2 * TESTED_REPEATS * period)) :]
    return recent[np.sort(np.random.default_rng(0).permutation(len(recent))[: 2 * MOST_ROWS])]


def _is_lasting(rows: Observations, period: float, periods: list[float]) -> bool:
    """Whether each half of the record shows it. Slow weather can raise one chance peak, and seldom the same twice."""
    halves = (rows[: len(rows) // 2], rows[len(rows) // 2 :])
    searches = [
        _Search(half.x[:, 0], half.y, [other for other in periods if other < period])
        for half in halves
        if np.ptp(half.x)
    ]
    return all(search.rest.any() and search.evidence(period) > 0 for search in searches)


def shown_cycles(training: Training, step: Step | None) -> list[Cycle]:
    """`cycles_of`, but for those that the values do not bear out. A year repeats too seldom to be tested."""
    periods = cycles_of(training, step, LEAST_CALENDAR_REPEATS)
    names = {days: name for name, days in CYCLES.items() if training.columns.dates[0]}
    longest = training.rows[max(training.rows.rows_by_task().values(), key=len)]
    cycles = []
    for period in periods:
        rows = _to_test(longest, period)
        if names.get(period) in ("day", "week") and np.ptp(rows.x) > 3 * period:
            search = _Search(rows.x[:, 0], rows.y, [other for other in periods if other < period])
            if not search.rest.any() or search.evidence(period) < 0:
                continue
        if period not in names and np.ptp(rows.x) > TESTED_REPEATS * period and not _is_lasting(rows, period, periods):
            continue
        steps = period / step.size if step else np.inf
        whole = steps <= MOST_WHOLE_STEPS and math.isclose(steps, round(steps), rel_tol=1e-9)
        cycles.append(Cycle(period, whole or period in names, names.get(period, "")))
    return cycles
