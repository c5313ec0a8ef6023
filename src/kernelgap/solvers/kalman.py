"""The Kalman filter of a `Form`, its adjoint and its smoother, compiled. Each takes one stretch of rows.

With S the part of the state's covariance that earlier rows explain, and M the state's mean, a row does:

    S <- A S A',  M <- A M                                   (the step)
    g = v - S u,  d = u' g + noise,  e = y - M' u            (gain, variance, innovation)
    S <- S + g g' / d,  M <- M + g e' / d                    (the update)

A is sparse, so a row costs J^2 rather than J^3. `u` and the pattern's `rows` and `columns` are arrays, or for a small
state tuples, whose lengths the compiler then knows. `table[:, at[n]]` holds the entries of row n's A.
"""

from typing import Any

import numpy as np
from numba import njit

from kernelgap.observations import Array
from kernelgap.solvers.compiling import compiled

KNOWN = 1e-14  # a share of the prior variance that is only rounding


@njit(inline="always")
def _apply(rows: Any, columns: Any, entries: Array, size: int, width: int, matrix: Array, out: Array) -> None:
    """out = A matrix, for (size, width) matrices. With the pattern's two parts swapped, it applies A'."""
    for i in range(size):
        for k in range(width):
            out[i, k] = 0.0
    for e in range(len(rows)):
        i, j, a = rows[e], columns[e], entries[e]
        for k in range(width):
            out[i, k] += a * matrix[j, k]


@njit(inline="always")
def _transpose(size: int, matrix: Array, out: Array) -> None:
    for i in range(size):
        for j in range(size):
            out[i, j] = matrix[j, i]


@compiled("contract", "reassoc")
def forward(
    u: Any,
    rows: Any,
    columns: Any,
    v: Array,
    table: Array,
    at: Array,
    loading: Array,
    noise: Array,
    y: Array,
    explained: Array,
    mean: Array,
    terms: Array,
    trace: Array,
    history: Array,
    generate: bool,
) -> None:
    """Carry S and M through the rows, and add the log determinant and the quadratic forms to `terms`.

    A row of infinite noise is not observed. `loading` and `noise` have one row for all, or one for each.
    Unless they are empty, `trace` receives each row's g, d and e, and `history` its S A' beside the M before it.
    With `generate`, y holds standard normals, and the trace has a draw in place of e.
    """
    size, (count, width) = len(u), y.shape
    half, turned, ahead = np.empty((size, size)), np.empty((size, size)), np.empty((size, width))
    entries, reading, gain, innovation = np.empty(len(rows)), np.empty(size), np.empty(size), np.empty(width)
    product = 1.0
    for n in range(count):
        for e in range(len(rows)):
            entries[e] = table[e, at[n]]
        _apply(rows, columns, entries, size, size, explained, half)
        _transpose(size, half, turned)
        _apply(rows, columns, entries, size, size, turned, explained)
        _apply(rows, columns, entries, size, width, mean, ahead)
        if len(history):
            for i in range(size):
                for j in range(size):
                    history[n, i, j] = turned[i, j]
                for c in range(width):
                    history[n, i, size + c] = mean[i, c]
        own = n if len(loading) > 1 else 0
        for i in range(size):
            reading[i] = u[i] * loading[own, i]
        variance, prior = noise[n if len(noise) > 1 else 0], 0.0
        for i in range(size):
            total = v[i] * loading[own, i]
            prior += total * reading[i]
            for j in range(size):
                total -= explained[i, j] * reading[j]
            gain[i] = total
            variance += total * reading[i]
        precision = 1 / variance
        if generate and variance < KNOWN * prior:  # without noise, a repeated input repeats its value
            variance = precision = 0.0
        for i in range(size):
            share = gain[i] * precision
            for j in range(size):
                explained[i, j] += share * gain[j]
        for c in range(width):
            expected = 0.0
            for i in range(size):
                expected += ahead[i, c] * reading[i]
            innovation[c] = y[n, c] * np.sqrt(variance) if generate else y[n, c] - expected
            for i in range(size):
                mean[i, c] = ahead[i, c] + gain[i] * (innovation[c] * precision)
            if len(trace):
                trace[n, size + 1 + c] = innovation[c] + expected if generate else innovation[c]
        if len(trace):
            for i in range(size):
                trace[n, i] = gain[i]
            trace[n, size] = variance
        if len(terms):
            for c in range(width):
                for k in range(width):
                    terms[1 + c * width + k] += innovation[c] * innovation[k] * precision
            product *= variance if variance > 0 else np.nan
            if not 1e-100 < product < 1e100 or n == count - 1:  # one logarithm serves many rows
                terms[0] += np.log(product)
                product = 1.0


@compiled("contract", "reassoc")
def backward(
    u: Any,
    rows: Any,
    columns: Any,
    table: Array,
    at: Array,
    loading: Array,
    trace: Array,
    history: Array,
    by_logdet: float,
    by_quad: Array,
    by_explained: Array,
    by_mean: Array,
    by_v: Array,
    by_table: Array,
    by_rows: Array,
) -> None:
    """The adjoint of `forward`: carry the gradients in S and M back through the rows, and add up those in v and A.

    `by_quad` is symmetrised, Q + Q'. `by_rows` receives each row's gradient in its noise, then in its y.
    """
    size, width = len(u), by_mean.shape[1]
    half, turned, behind = np.empty((size, size)), np.empty((size, size)), np.empty((size, width))
    entries, reading, by_gain = np.empty(len(rows)), np.empty(size), np.empty(size)
    for n in range(len(trace) - 1, -1, -1):
        own, precision = n if len(loading) > 1 else 0, 1 / trace[n, size]
        through = 0.0
        for i in range(size):
            reading[i] = u[i] * loading[own, i]
            pull = 0.0
            for j in range(size):
                pull += by_explained[i, j] * trace[n, j]
            through += pull * trace[n, i]
            by_gain[i] = 2 * pull
        for c in range(width):
            innovation, push, weighted = trace[n, size + 1 + c], 0.0, 0.0
            for i in range(size):
                push += by_mean[i, c] * trace[n, i]
                by_gain[i] += by_mean[i, c] * innovation
            for k in range(width):
                weighted += by_quad[c, k] * trace[n, size + 1 + k]
            through += innovation * (push + weighted / 2)
            by_rows[n, 1 + c] = by_y = (push + weighted) * precision
            for i in range(size):
                behind[i, c] = by_mean[i, c] - reading[i] * by_y
        by_rows[n, 0] = by_variance = precision * (by_logdet - precision * through)
        for i in range(size):
            by_gain[i] = by_gain[i] * precision + by_variance * reading[i]
            by_v[i] += by_gain[i] * loading[own, i]
        for i in range(size):
            for j in range(size):
                by_explained[i, j] -= (by_gain[i] * reading[j] + reading[i] * by_gain[j]) / 2
        for e in range(len(rows)):
            i, j, total = rows[e], columns[e], 0.0
            for k in range(size):
                total += 2 * by_explained[i, k] * history[n, j, k]
            for c in range(width):
                total += behind[i, c] * history[n, j, size + c]
            by_table[e, at[n]] += total
            entries[e] = table[e, at[n]]
        _apply(columns, rows, entries, size, size, by_explained, half)
        _transpose(size, half, turned)
        _apply(columns, rows, entries, size, size, turned, by_explained)
        _apply(columns, rows, entries, size, width, behind, by_mean)


@compiled("contract", "reassoc")
def smooth(
    u: Any,
    rows: Any,
    columns: Any,
    table: Array,
    at: Array,
    loading: Array,
    trace: Array,
    information: Array,
    adjoint: Array,
    out: Array,
) -> None:
    """Carry what later rows say of the state back through the rows. The Bryson-Frazier form inverts no matrix.

    For a row that was not observed, `out` receives the variance and the means of f. For one that was, it receives
    its entries of the diagonal of K^-1, and of K^-1 Y.
    """
    size, width = len(u), adjoint.shape[1]
    half, turned, behind = np.empty((size, size)), np.empty((size, size)), np.empty((size, width))
    entries, reading, pull = np.empty(len(rows)), np.empty(size), np.empty(size)
    for n in range(len(trace) - 1, -1, -1):
        own, precision = n if len(loading) > 1 else 0, 1 / trace[n, size]
        later = unexplained = 0.0
        for i in range(size):
            reading[i] = u[i] * loading[own, i]
            total = 0.0
            for j in range(size):
                total += information[i, j] * trace[n, j]
            pull[i] = total * precision
            later += total * trace[n, i]
            unexplained += reading[i] * trace[n, i]
        inverse = precision + later * precision**2
        out[n, 0] = inverse if precision else unexplained - later
        for i in range(size if precision else 0):
            for j in range(size):
                information[i, j] += (inverse * reading[i] - pull[i]) * reading[j] - reading[i] * pull[j]
        for c in range(width):
            residual = trace[n, size + 1 + c]
            for i in range(size):
                residual -= adjoint[i, c] * trace[n, i]
            out[n, 1 + c] = residual * precision if precision else -residual
            for i in range(size):
                behind[i, c] = adjoint[i, c] + reading[i] * (residual * precision)
        for e in range(len(rows)):
            entries[e] = table[e, at[n]]
        _apply(columns, rows, entries, size, size, information, half)
        _transpose(size, half, turned)
        _apply(columns, rows, entries, size, size, turned, information)
        _apply(columns, rows, entries, size, width, behind, adjoint)
