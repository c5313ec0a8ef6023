"""The Kalman filter and smoother of a unit-variance Matérn process, compiled.

The state is f and its derivatives, with time in units of lengthscale / sqrt(2 nu). A `system` holds, as
nested tuples so that their size is known to the compiler: the stationary covariance P, and N = F + I and
N^2 / 2 for the drift F. N is nilpotent, so a step of length t multiplies the state by exp(-t) (I + t N + t^2 N^2 / 2).
"""

from typing import Any

import numpy as np
from numba import njit

from kernelgap.observations import Array

compiled = njit(cache=True, fastmath={"contract"}, error_model="numpy")
inlined = njit(inline="always")


@inlined
def _transition(system: Any, t: Any, decay: Any, out: Array) -> None:
    for i in range(len(system[0])):
        for j in range(len(system[0])):
            out[i, j] = decay * ((i == j) + t * (system[1][i][j] + t * system[2][i][j]))


@inlined
def _multiply(size: int, columns: int, a: Array, b: Array, out: Array) -> None:
    """out = (a b')', so that two in a row give a b a' for a symmetric b."""
    for c in range(columns):
        for i in range(size):
            total = a[i, 0] * b[c, 0]
            for k in range(1, size):
                total += a[i, k] * b[c, k]
            out[c, i] = total


@compiled
def filter_(
    system: Any, steps: Array, decays: Array, noise: Array, y: Array, generate: bool, gains: Array
) -> tuple[Array, Array]:
    """Innovations (N, C) and their variances (N,). A row with infinite noise is not observed.

    With `generate`, y holds standard normals, and a draw is returned in place of the innovations.
    `gains` (N, size), unless it is empty, receives each row's covariance of the state with f.
    """
    size, (rows, columns) = len(system[0]), y.shape
    out, variances = np.empty((rows, columns), steps.dtype), np.empty(rows, steps.dtype)
    a, explained, half = (
        np.zeros((size, size), steps.dtype),
        np.zeros((size, size), steps.dtype),
        np.zeros((size, size), steps.dtype),
    )
    mean, ahead, gain = (
        np.zeros((columns, size), steps.dtype),
        np.zeros((columns, size), steps.dtype),
        np.zeros(size, steps.dtype),
    )
    for n in range(rows):
        _transition(system, steps[n], decays[n], a)
        _multiply(size, columns, a, mean, ahead)
        _multiply(size, size, a, explained, half)
        _multiply(size, size, a, half.T, explained)
        for i in range(size):
            gain[i] = system[0][i][0] - explained[i, 0]
        variances[n] = gain[0] + noise[n]
        precision = 1 / variances[n]
        for c in range(columns):
            innovation = y[n, c] * np.sqrt(variances[n]) if generate else y[n, c] - ahead[c, 0]
            out[n, c] = ahead[c, 0] + innovation if generate else innovation
            for i in range(size):
                mean[c, i] = ahead[c, i] + gain[i] * (innovation * precision)
        for i in range(size):
            for j in range(size):
                explained[i, j] += gain[i] * gain[j] * precision
        if len(gains):
            for i in range(size):
                gains[n, i] = gain[i]
    return out, variances


@compiled
def smooth(
    system: Any, steps: Array, decays: Array, y: Array, innovations: Array, variances: Array, gains: Array
) -> tuple[Array, Array]:
    """The mean (N, C) and variance (N,) of f given all rows. The Bryson-Frazier form inverts no matrix."""
    size, (rows, columns) = len(system[0]), y.shape
    means, latent = np.empty((rows, columns)), np.empty(rows)
    a, information, half = np.zeros((size, size)), np.zeros((size, size)), np.zeros((size, size))
    adjoint, updated, pull = np.zeros((columns, size)), np.zeros((columns, size)), np.zeros(size)
    for n in range(rows - 1, -1, -1):
        gain, precision = gains[n], 1 / variances[n]
        later = 0.0
        for i in range(size):
            pull[i] = 0.0
            for j in range(size):
                pull[i] += information[i, j] * gain[j]
            later += gain[i] * pull[i]
        unexplained = 1 - gain[0] * precision
        latent[n] = gain[0] * unexplained - later * unexplained**2
        for i in range(size):
            information[i, 0] -= pull[i] * precision
            information[0, i] -= pull[i] * precision
        information[0, 0] += precision + later * precision**2
        for c in range(columns):
            push = 0.0
            for i in range(size):
                updated[c, i] = adjoint[c, i]
                push += gain[i] * adjoint[c, i]
            correction = (innovations[n, c] - push) * precision
            updated[c, 0] += correction
            means[n, c] = y[n, c] - innovations[n, c] + push + gain[0] * correction
        _transition(system, steps[n], decays[n], a)
        _multiply(size, columns, a.T, updated, adjoint)
        _multiply(size, size, a.T, information, half)
        _multiply(size, size, a.T, half.T, information)
    return means, latent
