"""The data on which both sides are timed."""

import numpy as np
from numpy.typing import NDArray


def regression(rows: int, dims: int) -> tuple[NDArray, NDArray]:
    """A standardised smooth function of every input, with noise, so that the peers' default starts suit it."""
    rng = np.random.default_rng([rows, dims])
    x = rng.uniform(-2, 2, (rows, dims))
    y = np.sin(x @ rng.normal(size=(dims, 6)) * 2 / dims + rng.uniform(0, 6, 6)).sum(1)
    y += 0.15 * y.std() * rng.standard_normal(rows)
    return x, (y - y.mean()) / y.std()


def series(rows: int) -> tuple[NDArray, NDArray]:
    """Unevenly spaced, with structure at many scales."""
    rng = np.random.default_rng(rows)
    x = rng.exponential(size=rows).cumsum()
    periods = np.geomspace(30, rows, 12)
    y = sum(period**0.2 * np.sin(2 * np.pi * x / period + period) for period in periods)
    return x, y + rng.standard_normal(rows)
