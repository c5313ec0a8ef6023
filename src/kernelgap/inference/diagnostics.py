"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al. 2021)."""

import numpy as np
from scipy.special import ndtri

from kernelgap.observations import Array


def _normal_scores(draws: Array) -> Array:
    """Ties, which every rejected move makes, share their mean rank."""
    ordered = np.sort(draws, axis=None)
    ranks = (np.searchsorted(ordered, draws, "left") + np.searchsorted(ordered, draws, "right") + 1) / 2
    return ndtri((ranks - 3 / 8) / (draws.size + 1 / 4))


def mixing(chains: Array) -> tuple[Array, Array]:
    """R-hat and effective sample size of each quantity in chains (steps, chains, quantities)."""
    half = len(chains) // 2
    split = np.concatenate([chains[:half], chains[-half:]], 1)
    scores = np.stack([_normal_scores(quantity) for quantity in np.moveaxis(split, -1, 0)], -1)
    within = np.maximum(scores.var(0, ddof=1).mean(0), 1e-12)
    pooled = (half - 1) / half * within + scores.mean(0).var(0, ddof=1)
    power = np.abs(np.fft.rfft(scores - scores.mean(0), 2 * half, axis=0)) ** 2
    autocovariance = np.fft.irfft(power, axis=0)[:half].mean(1) / half
    correlation = 1 - (within - autocovariance) / pooled
    correlation[0] = 1
    # Geyer's initial monotone sequence.
    pairs = np.minimum.accumulate(correlation[: half - half % 2].reshape(half // 2, 2, -1).sum(1)).clip(0)
    draws = half * split.shape[1]
    return np.sqrt(pooled / within), draws / np.maximum(2 * pairs.sum(0) - 1, 1 / np.log10(draws))


def note_on_mixing(diagnostics: dict[str, float], remedy: str) -> str:
    figures = f"R-hat {diagnostics['r_hat']:.2f}, effective sample size {diagnostics['ess']:.0f}"
    return f"the chains have not mixed ({figures}): raise {remedy}"
