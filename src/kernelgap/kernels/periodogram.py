"""The periodogram, from which periodic and spectral kernels start."""

from dataclasses import replace

import numpy as np
from scipy.fft import next_fast_len

from kernelgap.hyperparameters import Hyperparameter
from kernelgap.observations import Array, Scales

MAX_FREQUENCIES = 2**17


def periodogram(x: Array, y: Array, step: float, count: int) -> Array:
    """|sum of y exp(-2 pi i f x)|^2 / N at f = step * (0, ..., count - 1).

    Each point keeps its place on a fine grid, so gaps and uneven spacing are not closed up.
    """
    size = next_fast_len(16 * count)
    bins = np.round((x - x.min()) * step * size + 1e-6).astype(int) % size
    return np.abs(np.fft.rfft(np.bincount(bins, y, size))[:count]) ** 2 / len(x)


def peaks(scales: Scales, dim: int, most: int) -> tuple[Array, Array]:
    """Frequencies of the detrended data's highest peaks, with each one's share of the variance."""
    step = 1 / (8 * scales.span[dim])
    count = int(np.clip(round(0.5 / scales.spacing[dim] / step) + 2, 16, MAX_FREQUENCIES))
    power = np.zeros(count)
    for series in scales.series:
        x = (series.x[:, dim] - scales.centre[dim]) / scales.span[dim]
        trend = np.vander(x, 2)
        residual = series.y - trend @ np.linalg.lstsq(trend, series.y)[0]
        power += periodogram(series.x[:, dim], residual, step, count)
    found: list[int] = []
    open_ = np.r_[False, (power[1:-1] >= power[:-2]) & (power[1:-1] >= power[2:]), False]
    while open_.any() and len(found) < most:
        found.append(int(np.argmax(np.where(open_, power, -1))))
        open_[max(found[-1] - 13, 0) : found[-1] + 14] = False  # a peak's first side lobes
    index = np.resize(found or [8], most)
    return index * step, 2 * power[index] / len(scales.train) / scales.y_std**2


def periods(scales: Scales, cycles: float = 1.0) -> Hyperparameter:
    """A period for each input, started at peaks that repeat at least `cycles` times in the data."""
    columns = []
    for dim, span in enumerate(scales.span):
        candidates = 1 / peaks(scales, dim, 12)[0]
        best = np.resize(candidates[np.argsort(candidates * cycles > span, kind="stable")], 4)
        columns.append([*best, min(2 * best[0], span)])  # the highest peak may be the second harmonic
    starts = np.array(columns).T
    typical = np.stack([np.minimum(2 * scales.spacing, scales.span / 2), scales.span])
    period = Hyperparameter(starts, typical, typical * [[0.99], [20]])  # below two spacings, a period has aliases
    return replace(period, starts=starts.clip(*period.bounds), step=np.minimum(1, starts[0] / scales.span))
