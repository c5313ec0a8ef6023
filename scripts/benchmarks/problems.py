"""The data on which both sides are timed."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter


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


STAR_STARTS = {
    "sho": {"sigma": 0.6, "rho": 3.5, "Q": 2.0, "variance": 1.0, "lengthscale": 10.0, "noise_std": 0.8},
    "rotation": {"sigma": 0.6, "period": 3.1, "Q0": 2.0, "dQ": 2.0, "f": 0.2, "noise_std": 0.8},
}


def star(kind: str, rows: int) -> pd.DataFrame:
    """A draw by celerite2, at uneven times."""
    from celerite2 import GaussianProcess, terms

    rng = np.random.default_rng(rows)
    t = rng.exponential(0.05, rows).cumsum()
    if kind == "sho":
        kernel = terms.SHOTerm(sigma=1.0, rho=3.0, Q=5.0) + terms.RealTerm(a=0.5, c=1 / 30)
    else:
        kernel = terms.RotationTerm(sigma=1.0, period=3.0, Q0=4.0, dQ=6.0, f=0.4)
    return pd.DataFrame({"t": t, "y": 2 + GaussianProcess(kernel, t, yerr=0.5).dot_tril(rng.standard_normal(rows))})


def half_hours(rows: int) -> pd.DataFrame:
    """A level that wanders, and a day and a week whose harmonics drift. t counts days."""
    rng, t = np.random.default_rng(rows), np.arange(rows) / 48

    def drift(steps: float) -> NDArray:
        return lfilter([(2 / steps) ** 0.5], [1, 1 / steps - 1], rng.standard_normal(rows))

    waves = [
        (k, wave(2 * np.pi * k * t / period)) for period in (1, 7) for k in range(1, 6) for wave in (np.cos, np.sin)
    ]
    y = 2 * drift(2000) + sum(wave * (rng.normal() + 0.3 * drift(3000)) / k for k, wave in waves)
    return pd.DataFrame({"t": t, "y": y + 0.3 * rng.standard_normal(rows)})


def field(rows: int, side: int | None = None) -> pd.DataFrame:
    """A rough surface with noise, at random places. The last 40,000 are to be predicted, or a grid of this side."""
    rng, asked = np.random.default_rng(0), side**2 if side else 40_000
    frequencies = 20 * rng.standard_normal((2, 600)) / np.sqrt(rng.chisquare(3, 600) / 3)  # those of a Matérn-3/2
    phases, x = rng.uniform(0, 2 * np.pi, 600), rng.random((rows + asked, 2))
    if side:
        x[rows:] = np.indices((side, side)).reshape(2, -1).T / (side - 1)
    f = np.concatenate([np.cos(block @ frequencies + phases).sum(1) / 300**0.5 for block in np.array_split(x, 200)])
    table = pd.DataFrame({"east": x[:, 0], "north": x[:, 1], "y": f + 0.1 * rng.standard_normal(len(f))})
    return table.assign(split=np.repeat(["train", "ood"], [rows, asked]))


def short_tasks(tasks: int) -> pd.DataFrame:
    rng, task = np.random.default_rng(tasks), np.repeat(np.arange(tasks), 10)
    t = rng.uniform(0, 10, len(task))
    return pd.DataFrame({"task": task, "t": t, "y": np.sin(t / 2 + task) + 0.2 * rng.standard_normal(len(t))})
