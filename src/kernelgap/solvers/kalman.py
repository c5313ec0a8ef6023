"""The Kalman filter of a `Form`, its adjoint and its smoother, compiled. Each takes one stretch of rows.

With S the part of the state's covariance that earlier rows explain, and M the state's mean, a row does:

    S <- A S A',  M <- A M                                   (the step)
    g = v - S u,  d = u' g + noise,  e = y - M' u            (gain, variance, innovation)
    S <- S + g g' / d,  M <- M + g e' / d                    (the update)

A is sparse, with its entries at `pattern`, so a row costs J^2 rather than J^3. `table[:, at[n]]` holds those of row n.
Of `targets` only the length counts. It and `u` are tuples where they are short, so that the compiler unrolls their
loops, and a small A is multiplied as a whole.
"""

from typing import Any

import numpy as np
from numba import njit

from kernelgap.observations import Array
from kernelgap.solvers.compiling import compiled

inlined = njit(forceinline=True, fastmath={"contract"}, error_model="numpy")

SMALL_STATE = 5
KNOWN = 1e-14  # a share of the prior variance that is only rounding


@inlined
def _load(pattern: Array, table: Array, at: int, a: Array) -> None:
    for e in range(len(table)):
        a[np.uint64(pattern[0, e]), np.uint64(pattern[1, e])] = table[e, np.uint64(at)]


@inlined
def _times(pattern: Array, a: Array, size: int, count: int, vectors: Array, out: Array) -> None:
    """out = vectors a', for `count` vectors as rows."""
    for k in range(count):
        if size <= SMALL_STATE:
            for i in range(size):
                total = a[i, 0] * vectors[k, 0]
                for j in range(1, size):
                    total += a[i, j] * vectors[k, j]
                out[k, i] = total
        else:
            for i in range(size):
                out[k, i] = 0.0
            for e in range(pattern.shape[1]):
                row, column = np.uint64(pattern[0, e]), np.uint64(pattern[1, e])
                out[k, row] += a[row, column] * vectors[k, column]


@inlined
def _left(pattern: Array, a: Array, size: int, matrix: Array, out: Array) -> None:
    """out = a matrix, by whole rows."""
    for i in range(size):
        for k in range(size):
            out[i, k] = 0.0
    for e in range(pattern.shape[1]):
        row, column = np.uint64(pattern[0, e]), np.uint64(pattern[1, e])
        entry = a[row, column]
        for k in range(size):
            out[row, k] += entry * matrix[column, k]


@inlined
def _sandwich(pattern: Array, a: Array, size: int, matrix: Array, half: Array, scratch: Array) -> None:
    """A symmetric matrix becomes a matrix a', and `half` receives matrix a'."""
    if size <= SMALL_STATE:
        _times(pattern, a, size, size, matrix, half)
        for i in range(size):
            for k in range(size):
                total = a[i, 0] * half[0, k]
                for j in range(1, size):
                    total += a[i, j] * half[j, k]
                matrix[i, k] = total
    else:
        _left(pattern, a, size, matrix, scratch)
        for i in range(size):
            for j in range(size):
                half[i, j] = scratch[j, i]
        _left(pattern, a, size, half, matrix)


@compiled("contract")
def forward(
    u: Any,
    targets: Any,
    pattern: Array,
    v: Array,
    table: Array,
    at: Array,
    loading: Array,
    noise: Array,
    y: Array,
    state: Array,
    terms: Array,
    trace: Array,
    history: Array,
    generate: bool,
) -> None:
    """Carry the `state`, S above M', through the rows, and add the log determinant and the quadratic forms to `terms`.

    A row of infinite noise is not observed. `loading` and `noise` have one row for all, or one for each.
    Unless they are empty, `trace` receives each row's g, d and e, and `history` its S A' above the M' before it.
    With `generate`, y holds standard normals, and the trace has a draw in place of e.
    """
    size, width, count = len(u), len(targets), len(y)
    half, scratch, ahead = np.empty((size, size)), np.empty((size, size)), np.empty((width, size))
    a, reading, gain, innovation = np.zeros((size, size)), np.empty(size), np.empty(size), np.empty(width)
    # Copies, which the compiler knows that no argument overlaps.
    explained, mean, quad, product = state[:size].copy(), state[size:].copy(), np.zeros((width, width)), 1.0
    for n in range(count):
        _load(pattern, table, at[n], a)
        _sandwich(pattern, a, size, explained, half, scratch)
        _times(pattern, a, size, width, mean, ahead)
        if len(history):
            for i in range(size):
                for j in range(size):
                    history[n, i, j] = half[i, j]
                for c in range(width):
                    history[n, size + c, i] = mean[c, i]
        own = n if len(loading) > 1 else 0
        for i in range(size):
            reading[i] = u[i] * loading[own, i]
        variance, prior = noise[n if len(noise) > 1 else 0], 0.0
        for i in range(size):
            total = v[i] * loading[own, i]
            prior += total * reading[i]
            gain[i] = total
        for j in range(size):
            if reading[j]:
                for i in range(size):
                    gain[i] -= explained[j, i] * reading[j]
        for i in range(size):
            variance += gain[i] * reading[i]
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
                expected += ahead[c, i] * reading[i]
            innovation[c] = y[n, c] * np.sqrt(variance) if generate else y[n, c] - expected
            for i in range(size):
                mean[c, i] = ahead[c, i] + gain[i] * (innovation[c] * precision)
            if len(trace):
                trace[n, size + 1 + c] = innovation[c] + expected if generate else innovation[c]
        if len(trace):
            for i in range(size):
                trace[n, i] = gain[i]
            trace[n, size] = variance
        if len(terms):
            for c in range(width):
                for k in range(width):
                    quad[c, k] += innovation[c] * innovation[k] * precision
            product *= variance if variance > 0 else np.nan
            if not 1e-100 < product < 1e100 or n == count - 1:  # one logarithm serves many rows
                terms[0] += np.log(product)
                product = 1.0
    for j in range(size):
        for i in range(size):
            state[i, j] = explained[i, j]
        for c in range(width):
            state[size + c, j] = mean[c, j]
    for c in range(width if len(terms) else 0):
        for k in range(width):
            terms[1 + c * width + k] += quad[c, k]


@compiled("contract", "reassoc")
def backward(
    u: Any,
    targets: Any,
    pattern: Array,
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
    size, width = len(u), len(targets)
    half, scratch, behind = np.empty((size, size)), np.empty((size, size)), np.empty((width, size))
    mirrored = pattern[::-1].copy()
    a, reading, by_gain = np.zeros((size, size)), np.empty(size), np.empty(size)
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
                push += by_mean[c, i] * trace[n, i]
                by_gain[i] += by_mean[c, i] * innovation
            for k in range(width):
                weighted += by_quad[c, k] * trace[n, size + 1 + k]
            through += innovation * (push + weighted / 2)
            by_rows[n, 1 + c] = by_y = (push + weighted) * precision
            for i in range(size):
                behind[c, i] = by_mean[c, i] - reading[i] * by_y
        by_rows[n, 0] = by_variance = precision * (by_logdet - precision * through)
        for i in range(size):
            by_gain[i] = by_gain[i] * precision + by_variance * reading[i]
            by_v[i] += by_gain[i] * loading[own, i]
        for i in range(size):
            for j in range(size):
                by_explained[i, j] -= (by_gain[i] * reading[j] + reading[i] * by_gain[j]) / 2
        for e in range(len(table)):
            i, j, total = pattern[0, e], pattern[1, e], 0.0
            for k in range(size):
                total += 2 * by_explained[i, k] * history[n, j, k]
            for c in range(width):
                total += behind[c, i] * history[n, size + c, j]
            by_table[e, at[n]] += total
        _load(mirrored, table, at[n], a)
        _sandwich(mirrored, a, size, by_explained, half, scratch)
        _times(mirrored, a, size, width, behind, by_mean)


@compiled("contract", "reassoc")
def smooth(
    u: Any,
    targets: Any,
    pattern: Array,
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
    size, width = len(u), len(targets)
    half, scratch, behind = np.empty((size, size)), np.empty((size, size)), np.empty((width, size))
    mirrored = pattern[::-1].copy()
    a, reading, pull = np.zeros((size, size)), np.empty(size), np.empty(size)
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
                residual -= adjoint[c, i] * trace[n, i]
            out[n, 1 + c] = residual * precision if precision else -residual
            for i in range(size):
                behind[c, i] = adjoint[c, i] + reading[i] * (residual * precision)
        _load(mirrored, table, at[n], a)
        _sandwich(mirrored, a, size, information, half, scratch)
        _times(mirrored, a, size, width, behind, adjoint)
