"""The algebra of many small sets of rows, compiled. A set's pairs (i, j), with j < i, are packed in order of i."""

import numpy as np

from kernelgap.observations import Array
from kernelgap.solvers.compiling import compiled


@compiled()
def pair_lags(x: Array) -> Array:
    """For inputs (R, S, D), the differences (D, R, P)."""
    rows, size, dims = x.shape
    lags = np.empty((dims, rows, size * (size - 1) // 2))
    for dim in range(dims):
        for row in range(rows):
            column, out, pair = x[row, :, dim].copy(), lags[dim, row], 0
            for i in range(size):
                for j in range(i):
                    out[np.uint64(pair + j)] = column[i] - column[j]
                pair += i
    return lags


@compiled("contract")
def pair_products(a: Array, b: Array) -> Array:
    """For vectors (R, S), the pairs (R, P) of a b' + b a'."""
    rows, size = a.shape
    products = np.empty((rows, size * (size - 1) // 2))
    for row in range(rows):
        out, first, second, pair = products[row], a[row], b[row], 0
        for i in range(size):
            for j in range(i):
                out[np.uint64(pair + j)] = first[i] * second[j] + second[i] * first[j]
            pair += i
    return products


@compiled("contract")
def solve_sets(pairs: Array, diagonal: Array, columns: Array) -> Array:
    """K^-1 [k, columns] (R, S - 1, 1 + C), where K is a set's matrix without its last row, which is k.

    The sets lie along the innermost axis of the work, so that the compiler does several at a time.
    """
    rows, size, width = len(pairs), diagonal.shape[1] - 1, 1 + columns.shape[2]
    lanes = 16
    lower, inverse = np.ones((size + width, size, lanes)), np.ones((size, lanes))
    solved, total = np.empty((rows, size, width)), np.empty(lanes)
    for start in range(0, rows, lanes):
        for lane in range(min(lanes, rows - start)):
            row, pair = start + lane, 0
            for i in range(size + 1):
                for j in range(i):
                    lower[i, j, lane] = pairs[row, np.uint64(pair + j)]
                pair += i
            for j in range(size):
                lower[j, j, lane] = diagonal[row, j]
                for c in range(1, width):
                    lower[size + c, j, lane] = columns[row, j, c - 1]
        # Cholesky's steps, carried on through the rows below K, are their forward substitution too.
        for j in range(size):
            for i in range(j, size + width):
                for lane in range(lanes):
                    total[lane] = lower[i, j, lane]
                for k in range(j):
                    for lane in range(lanes):
                        total[lane] -= lower[i, k, lane] * lower[j, k, lane]
                if i == j:
                    for lane in range(lanes):
                        inverse[j, lane] = 1 / np.sqrt(total[lane])
                for lane in range(lanes):
                    lower[i, j, lane] = total[lane] * inverse[j, lane]
        for c in range(width):
            for j in range(size - 1, -1, -1):
                for lane in range(lanes):
                    total[lane] = lower[size + c, j, lane]
                for k in range(j + 1, size):
                    for lane in range(lanes):
                        total[lane] -= lower[k, j, lane] * lower[size + c, k, lane]
                for lane in range(lanes):
                    lower[size + c, j, lane] = total[lane] * inverse[j, lane]
                for lane in range(min(lanes, rows - start)):
                    solved[start + lane, j, c] = lower[size + c, j, lane]
    return solved
