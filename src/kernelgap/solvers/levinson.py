"""Levinson's recursion, compiled."""

import numpy as np

from kernelgap.observations import Array
from kernelgap.solvers.compiling import compiled


@compiled("reassoc", "contract")
def levinson(rows: Array, targets: Array) -> tuple[Array, Array, Array]:
    """For first rows (B, N) and targets (B, C, N): one-step prediction errors, the last predictor, and K^-1 targets."""
    count, size = rows.shape
    errors, predictors, solved = np.empty_like(rows), np.zeros_like(rows), np.zeros_like(targets)
    for b in range(count):
        # Reversed copies, aligned to the right, keep every inner loop contiguous.
        forward, backward, reversed_row = predictors[b], np.zeros(size), rows[b, ::-1].copy()
        forward[0] = backward[-1] = 1.0
        error = rows[b, 0]
        for k in range(size):
            lags, back = reversed_row[size - 1 - k :], backward[size - 1 - k :]
            reflection = 0.0
            for j in range(k):
                reflection -= forward[j] * lags[j]
            reflection /= error
            for j in range(k + 1):
                forward[j], back[j] = forward[j] + reflection * back[j], back[j] + reflection * forward[j]
            error *= 1 - reflection**2
            errors[b, k] = error
            for c in range(targets.shape[1]):
                solution, innovation = solved[b, c], targets[b, c, k]
                for j in range(k):
                    innovation -= solution[j] * lags[j]
                innovation /= error
                for j in range(k + 1):
                    solution[j] += innovation * back[j]
    return errors, predictors, solved
