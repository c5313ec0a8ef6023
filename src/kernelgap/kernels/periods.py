"""The search for a period. The likelihood has a narrow peak at every alias, so a fit must start on the right one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from kernelgap.errors import SettingError
from kernelgap.hyperparameters import Hyperparameter, Inferred, Setting
from kernelgap.kernels.periodogram import periodogram
from kernelgap.observations import CYCLES, Array, Observations, Scales

OVERSAMPLING = 4
FINEST = 500  # uneven rows are searched down to this fraction of their median step
DEFAULT_REPEATS = 10**5  # and to a period that the record holds this often, or to two steps if that is shorter
MOST_REPEATS = 10**8  # within the user's bounds
FEWEST_UNEVEN_ROWS = 12
MOST_SERIES, SCORED_ROWS = 20, 1500
PEAKS, STARTS = 10, 4


def shortest_shown(x: Array) -> float:
    """The shortest period to search: two steps of a grid that the rows nearly keep to, or without one far less."""
    gaps = np.diff(np.unique(x))
    if not len(gaps):
        return 1.0
    step = float(np.median(gaps))
    if len(gaps) < FEWEST_UNEVEN_ROWS:
        return 2 * step
    short = gaps[gaps < 2.5 * step]
    divisors = np.arange(1, 2 * FINEST + 1)
    on_grid = np.cos(2 * np.pi / step * np.outer(divisors, short[:: 1 + len(short) // 100])).mean(1) > 0.96
    finest = 2 * step / divisors[on_grid.argmax()] if on_grid.any() else step / FINEST
    return min(2 * step, max(finest, gaps.sum() / DEFAULT_REPEATS))


def calendar_cycles(shortest: float, longest: float) -> list[float]:
    return [period for period in CYCLES.values() if 0.995 * shortest <= period <= 1.001 * longest]


@dataclass(frozen=True)
class _Detrended:
    t: Array
    y: Array
    weight: Array

    @staticmethod
    def of(series: Observations, dim: int) -> _Detrended:
        """A row with a large error counts for less, and none for much more than the usual row."""
        t, variance = series.x[:, dim] - series.x[:, dim].min(), series.y_err**2
        weight = 1 / (variance + np.median(variance)) if np.median(variance) else np.ones(len(t))
        line, root = np.vander(t / (t.max() or 1.0), 2), np.sqrt(weight)
        return _Detrended(t, series.y - line @ np.linalg.lstsq(line * root[:, None], series.y * root)[0], weight)

    def evidence(self, frequencies: Array, harmonics: int, most_rows: int) -> Array:
        """For a cycle at each frequency, in nats, by Schwarz's criterion at the best number of harmonics."""
        at = np.random.default_rng(0).permutation(len(self.t))[:most_rows]
        root, rows = np.sqrt(self.weight[at]), len(at)
        wave = np.exp(2j * np.pi * np.outer(frequencies, self.t[at]))
        columns = np.repeat(wave[..., None], harmonics, -1).cumprod(-1).view(float) * root[:, None]
        gram, y = columns.mT @ columns, self.y[at] * root
        lower = np.linalg.cholesky(gram + 1e-8 * (root @ root) * np.eye(2 * harmonics))
        explained = (np.linalg.solve(lower, (y @ columns)[..., None])[..., 0] ** 2).cumsum(1)[:, 1::2] / (y @ y or 1.0)
        counts = np.arange(1, harmonics + 1)
        free = np.maximum(rows - 2 - 2 * counts, 0)
        return (-free / 2 * np.log(np.maximum(1 - explained, 1e-12)) - counts * np.log(rows)).max(1)


def _peaks(records: list[_Detrended], low: float, high: float, step: float) -> Iterator[Array]:
    """For each band of frequencies, rows of: a peak, its power, and how far it stands above its surroundings."""
    total, at_once = int((high - low) / step) + 2, max(2**16, len(records[0].t))
    for start in range(0, total, at_once):
        first, count = low + start * step, min(at_once, total - start)
        power = np.sum([periodogram(one.t, one.y * one.weight, step, count, first, 4) for one in records], axis=0)
        around = median_filter(power[::OVERSAMPLING], 41, mode="mirror").repeat(OVERSAMPLING)[:count]
        tops = np.flatnonzero(power == maximum_filter1d(power, 3 * OVERSAMPLING + 1))  # which drops first side lobes
        found = np.column_stack([first + step * tops, power[tops], power[tops] / np.maximum(around[tops], 1e-300)])
        yield found[np.unique(np.argsort(-found[:, 1:], axis=0)[:PEAKS])]


def candidates(scales: Scales, dim: int, shortest: float, longest: float, harmonics: int) -> list[float]:
    """Periods to start from, best first. A peak may be an alias or a harmonic, so each is scored as a whole cycle."""
    records = [_Detrended.of(series, dim) for series in sorted(scales.series, key=len, reverse=True)[:MOST_SERIES]]
    span, low, high = max(one.t.max() for one in records) or 1.0, 1 / longest, 1 / shortest
    peaks = np.vstack(list(_peaks(records, low, high, 1 / (OVERSAMPLING * span))))
    # A wandering level fills the highest peaks, so those that stand out of their surroundings are taken too.
    highest, sharpest = (peaks[np.argsort(-peaks[:, by])[:most], 0] for by, most in ((1, PEAKS), (2, 2)))
    multiples = np.arange(1, min(harmonics, 3) + 1)
    nearby = (np.r_[sharpest, highest][:, None, None] + np.linspace(-0.2, 0.2, 5) / span) / multiples[:, None]
    nearby = nearby.clip(low, high)  # (peaks, multiples, 5)
    rows = SCORED_ROWS // len(records)
    scores = np.sum([one.evidence(nearby.ravel(), harmonics, rows) for one in records], axis=0).reshape(nearby.shape)
    scores -= np.log1p(nearby * span)  # the more frequencies are tried, the higher the best chance peak
    frequency, score = np.take_along_axis(nearby, scores.argmax(-1)[..., None], -1)[..., 0], scores.max(-1)
    ranked = np.argsort(-score.ravel(), kind="stable")
    plausible = (score > 0) | (frequency < 0.5 / scales.spacing[dim])
    best = _apart([frequency.flat[at] for at in ranked if plausible.flat[at] or at == ranked[0]], 1 / span)[:STARTS]
    best += [found for found, usable in zip(frequency[: len(sharpest), 0], plausible[:, 0], strict=False) if usable]
    if harmonics > 1 and best[0] / 2 >= low:  # two unequal eclipses show mostly in the even harmonics
        best.append(best[0] / 2)
    dated = calendar_cycles(shortest, longest) if scales.inputs[dim].date else []
    return [1 / found for found in _apart([*_apart(best, 1 / span), *(1 / cycle for cycle in dated)], 0.1 / span)]


def _apart(frequencies: list[float], resolution: float) -> list[float]:
    """Without those that lie within the resolution of an earlier one."""
    kept: list[float] = []
    for frequency in frequencies:
        if all(abs(frequency - other) > resolution for other in kept):
            kept.append(frequency)
    return kept


def periods(
    scales: Scales, setting: Setting = None, name: str = "period", repeats: float = 1.0, harmonics: int = 6
) -> Hyperparameter:
    """A period for each input. Unless the user says where, it starts at cycles that the data hold `repeats` times."""
    longest_series = max(scales.series, key=len)
    shown = 2 * scales.spacing if scales.is_stand_in else [shortest_shown(column) for column in longest_series.x.T]
    shortest = np.minimum(shown, scales.span / 2)
    typical = np.stack([shortest, scales.span])
    period = Hyperparameter(np.sqrt(typical.prod(0))[None], typical, typical * [[0.99], [20]], span=scales.span)
    period = replace(period, unit=scales.span)
    wanted = period.given(name, setting)
    if wanted.held or scales.is_stand_in or (isinstance(setting, Inferred) and (setting.start or setting.relative)):
        return period
    if (scales.span / wanted.bounds[0]).max() > MOST_REPEATS:
        raise SettingError(f"{name}.low would repeat more than {MOST_REPEATS:,} times in the data, which is the limit")
    found = []
    for dim, (low, high) in enumerate(wanted.bounds.T):
        longest = scales.span[dim] / repeats
        found.append(candidates(scales, dim, low, min(high, longest) if longest > 1.5 * low else high, harmonics))
    return replace(period, starts=np.column_stack([np.resize(own, max(map(len, found))) for own in found]))
