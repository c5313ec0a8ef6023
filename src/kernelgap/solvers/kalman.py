"""The Kalman filter and smoother of a unit-variance Matérn process, compiled.

The state is f and its derivatives, with time in units of lengthscale / sqrt(2 nu). A `system` holds, as
nested tuples so that their size is known to the compiler: the stationary covariance P, and N = F + I and
N^2 / 2 for the drift F. N is nilpotent, so a step of length t multiplies the state by exp(-t) (I + t N + t^2 N^2 / 2).
"""

from typing import Any

import numpy as np
from numba import njit

from kernelgap.observations import Array
from kernelgap.solvers.compiling import compiled

KNOWN = 1e-14  # a share of the prior variance that is only rounding
inlined = njit(inline="always")


@inlined
def _transition(system: Any, t: Any, out: Array) -> None:
    decay = np.exp(-t)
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


@compiled("contract")
def filter_(
    system: Any, setting: Array, gaps: Array, row_noise: Array, y: Array, generate: bool, trace: Array
) -> Array:
    """The log determinant, then the quadratic forms of the columns of y. A row with infinite noise is not observed.

    `setting` is the time scale, the variance and the shared noise variance. Unless it is empty, `trace` receives
    each row's innovations (C), their variance (1), and the state's covariance with f (size). With `generate`,
    y holds standard normals, and the trace has a draw in place of the innovations.
    """
    size, (rows, columns) = len(system[0]), y.shape
    rate, scale, shared_noise = 1 / setting[0], 1 / setting[1], setting[2]
    a, explained, half = np.zeros((3, size, size), setting.dtype)
    mean, ahead = np.zeros((2, columns, size), setting.dtype)
    gain, innovation = np.zeros(size, setting.dtype), np.zeros(columns, setting.dtype)
    terms = np.zeros(1 + columns**2 * (not len(trace)), setting.dtype)
    product = terms[0] + 1
    for n in range(rows):
        _transition(system, gaps[n] * rate, a)
        _multiply(size, columns, a, mean, ahead)
        _multiply(size, size, a, explained, half)
        _multiply(size, size, a, half.T, explained)
        for i in range(size):
            gain[i] = system[0][i][0] - explained[i, 0]
        variance = gain[0] + (row_noise[n] + shared_noise) * scale
        precision = 1 / variance
        if generate and variance.real < KNOWN:  # without noise, a repeated input repeats its value
            variance, precision = 0 * variance, 0 * variance
        for i in range(size):
            for j in range(size):
                explained[i, j] += gain[i] * gain[j] * precision
        for c in range(columns):
            innovation[c] = y[n, c] * np.sqrt(variance) if generate else y[n, c] - ahead[c, 0]
            for i in range(size):
                mean[c, i] = ahead[c, i] + gain[i] * (innovation[c] * precision)
        if len(trace):
            for c in range(columns):
                trace[n, c] = innovation[c] + ahead[c, 0] * generate
            trace[n, columns] = variance
            for i in range(size):
                trace[n, columns + 1 + i] = gain[i]
            continue
        for c in range(columns):
            for d in range(columns):
                terms[1 + c * columns + d] += innovation[c] * innovation[d] * precision
        product *= variance if variance.real > 0 else np.nan
        if n % 8 == 7:  # one logarithm serves eight rows
            terms[0] += np.log(product)
            product = 1
    terms[0] += np.log(product) + rows * np.log(setting[1])
    terms[1:] *= scale
    return terms


@compiled("contract")
def smooth(system: Any, steps: Array, y: Array, trace: Array) -> tuple[Array, Array]:
    """The mean (N, C) and variance (N,) of f given all rows. The Bryson-Frazier form inverts no matrix."""
    size, (rows, columns) = len(system[0]), y.shape
    means, latent = np.empty((rows, columns)), np.empty(rows)
    a, information, half = np.zeros((size, size)), np.zeros((size, size)), np.zeros((size, size))
    adjoint, updated, pull = np.zeros((columns, size)), np.zeros((columns, size)), np.zeros(size)
    for n in range(rows - 1, -1, -1):
        innovation, precision, gain = trace[n], 1 / trace[n, columns], trace[n, columns + 1 :]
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
            correction = (innovation[c] - push) * precision
            updated[c, 0] += correction
            means[n, c] = y[n, c] - innovation[c] + push + gain[0] * correction
        _transition(system, steps[n], a)
        _multiply(size, columns, a.T, updated, adjoint)
        _multiply(size, size, a.T, information, half)
        _multiply(size, size, a.T, half.T, information)
    return means, latent
