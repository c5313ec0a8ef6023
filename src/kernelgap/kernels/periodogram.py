"""The periodogram, from which periodic and spectral kernels start."""

import numpy as np
from scipy.fft import fft, next_fast_len

from kernelgap.observations import Array, Scales

MAX_FREQUENCIES = 2**17


def periodogram(x: Array, y: Array, step: float, count: int, first: float = 0.0, fineness: int = 16) -> Array:
    """|sum of y exp(-2 pi i f x)|^2 / N at f = first + step * (0, ..., count - 1).

    Each point keeps its place on a grid of `fineness` nodes a cycle, so gaps and uneven spacing are not closed up.
    """
    size, offsets = next_fast_len(fineness * count), x - x.min()
    grid = np.zeros(size, complex)
    np.add.at(
        grid, np.round(offsets * step * size + 1e-6).astype(int) % size, y * np.exp(-2j * np.pi * first * offsets)
    )
    return np.abs(fft(grid, overwrite_x=True)[:count]) ** 2 / len(x)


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
