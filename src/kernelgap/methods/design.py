"""Which of a table's columns go to the kernel, and which to the mean."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from kernelgap.data import Columns, Training
from kernelgap.errors import KernelgapError
from kernelgap.kernels import Category, Flat, Kernel, OnColumns, Product, Sum
from kernelgap.kernels.columns import columns_named, find
from kernelgap.kernels.composite import Composite
from kernelgap.kernels.sphere import OnSphere, centre_of, unwrapped
from kernelgap.observations import Array, Input, Observations

STAND_INS = 8
FEWEST_PAIRS = 15


def _placed(kernel: Kernel, numeric: list[str], labelled: list[str]) -> Kernel:
    """A term that names no columns takes the numeric inputs, or if it is a category the one column of labels."""
    if isinstance(kernel, OnColumns):
        return kernel
    if isinstance(kernel, Composite) and not kernel.own:
        return kernel.mapped(lambda term: _placed(term, numeric, labelled))
    if isinstance(kernel, Category):
        if len(labelled) != 1:
            raise KernelgapError(
                f"category needs the name of a column of labels. There are: {', '.join(labelled) or 'none'}"
            )
        return kernel.on(*labelled)
    return kernel.on(*numeric) if numeric else kernel


def _on_sphere(kernel: Kernel, columns: Columns) -> Kernel:
    """Each term that has both the longitude and the latitude sees them as a place."""
    if isinstance(kernel, OnColumns):
        dims = [find(column, columns.described) for column in kernel.columns]
        if set(columns.geographic) <= set(dims):
            return OnSphere(kernel.kernel, [dims.index(dim) for dim in columns.geographic]).on(*kernel.columns)
    return kernel.mapped(lambda term: _on_sphere(term, columns)) if isinstance(kernel, Composite) else kernel


class ByLabel(Product):
    """A kernel times a category for each input of labels that it does not name. Its own names stay as they are."""

    def prefix(self, part: str) -> str:
        return "" if part == "kernel" else f"{part}."


@dataclass(frozen=True)
class Design:
    """A covariate that the kernel names is one more input to it. The others enter the mean linearly."""

    kernel: Kernel
    described: tuple[Input, ...]  # the table's inputs, then its covariates
    in_kernel: list[int]
    in_mean: list[int]
    known: Array  # (N, columns): the training rows, with the typical value for each that is missing
    typical: Array  # (columns,)
    jointly: bool
    covariance: Array  # (C, C) of the covariates, by which those that are present stand in for one that is missing
    meridian: tuple[int, float] | None  # the input that is a longitude, and the middle of the training rows'

    @staticmethod
    def of(kernel: Kernel, training: Training, jointly: bool = True) -> Design:
        described, dims = training.columns.described, len(training.columns.x)
        numeric = [column.name for column in described[:dims] if not column.labels]
        placed = _placed(kernel, numeric, [column.name for column in described if column.labels])
        named = {find(column, described) for column in columns_named(placed)}
        in_kernel = sorted({*range(dims), *named})
        unnamed = [described[dim].name for dim in range(dims) if dim not in named and described[dim].labels]
        factors = {f"category_{name}": Category().on(name) for name in unnamed}
        if geographic := training.columns.geographic:
            placed = _on_sphere(placed, training.columns)
        if isinstance(kernel, Flat) or (
            len(in_kernel) == len(numeric) and not geographic and not any(columns_named(kernel))
        ):
            placed = kernel
        elif not numeric and not named:
            placed = Sum(reduce(Product.of, factors.values()))
        elif factors:
            placed = ByLabel(kernel=placed, **factors)
        table = np.hstack([training.rows.x, training.rows.z])
        typical = np.array([_typical(values, column) for values, column in zip(table.T, described, strict=True)])
        in_mean = [dim for dim in range(dims, len(described)) if dim not in named]
        covariance = _covariance(training.rows.z, [jointly and not column.labels for column in described[dims:]])
        known = np.where(np.isnan(table), typical, table)
        meridian = (geographic[0], centre_of(training.rows.x[:, geographic])[0]) if geographic else None
        return Design(placed, described, in_kernel, in_mean, known, typical, jointly, covariance, meridian)

    def _levels(self, dim: int) -> Array:
        """The labels that have a coefficient: all that training saw but the commonest."""
        return np.setdiff1d(self.known[:, dim], self.typical[dim])

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(self.described[dim] for dim in self.in_kernel)

    @property
    def covariates(self) -> tuple[str, ...]:
        """The names of the mean's columns."""
        names = []
        for dim in self.in_mean:
            column = self.described[dim]
            names += (
                [f"{column.name}.{column.labels[int(n)]}" for n in self._levels(dim)]
                if column.labels
                else [column.name]
            )
        return tuple(names)

    def unknown(self, rows: Observations) -> Array:
        """(M, C): the covariates that are missing, or labels for which the mean has no coefficient."""
        unknown, dims = np.isnan(rows.z), rows.x.shape[1]
        for dim in (dim for dim in self.in_mean if self.described[dim].labels):
            unknown[:, dim - dims] |= ~np.isin(rows.z[:, dim - dims], self.known[:, dim])
        return unknown

    def imputed(self, rows: Observations) -> tuple[Array, Array]:
        """(M, C): the covariates, with its regression on the others for one that is unknown; and the share of its
        spread that this leaves.
        """
        unknown, typical = self.unknown(rows), self.typical[rows.x.shape[1] :]
        z, left = np.where(unknown, typical, rows.z), unknown.astype(float)
        incomplete = np.flatnonzero(unknown.any(1))
        patterns, which = np.unique(unknown[incomplete], axis=0, return_inverse=True)
        for number, lacking in enumerate(patterns):
            at, across = incomplete[which == number], self.covariance[np.ix_(~lacking, lacking)]
            slopes = np.linalg.solve(self.covariance[np.ix_(~lacking, ~lacking)], across)
            z[np.ix_(at, lacking)] += (z[at] - typical)[:, ~lacking] @ slopes
            left[np.ix_(at, lacking)] = np.sqrt(1 - (slopes * across).sum(0) / self.covariance.diagonal()[lacking])
        return z, left

    def encode(self, rows: Observations) -> Observations:
        """As the process sees them."""
        if self.meridian:
            (dim, middle), rows = self.meridian, replace(rows, x=rows.x.copy())
            rows.x[:, dim] = unwrapped(rows.x[:, dim], middle)
        if not rows.z.shape[1]:
            return rows
        table = np.hstack([rows.x, self.imputed(rows)[0]])
        z = [
            np.equal.outer(table[:, dim], self._levels(dim)) if self.described[dim].labels else table[:, [dim]]
            for dim in self.in_mean
        ]
        return replace(rows, x=table[:, self.in_kernel], z=np.hstack([np.empty((len(rows), 0)), *z]))

    def completions(self, rows: Observations) -> Iterator[Observations]:
        (z, left), dims = self.imputed(rows), rows.x.shape[1]
        for way in completions(rows, self.unknown(rows), self.known[:, dims:]):
            yield replace(rows, z=z + left * (way.z - self.typical[dims:]))


def completions(rows: Observations, unknown: Array, seen: Array) -> Iterator[Observations]:
    """The rows several times over, with their `unknown` covariates spread over the values that training has `seen`."""
    levels = (np.arange(STAND_INS) + 0.5) / STAND_INS
    values = np.nanquantile(seen, levels, axis=0, method="nearest")
    for stand_ins in np.random.default_rng(0).permuted(values, axis=0):
        yield replace(rows, z=np.where(unknown, stand_ins, rows.z))


def _covariance(z: Array, related: list[bool]) -> Array:
    """From the rows that have each pair. Only the `related` columns go together."""
    table = pd.DataFrame(z[:: 1 + len(z) // 50_000])
    correlation = table.corr(min_periods=FEWEST_PAIRS).fillna(0).to_numpy() * np.outer(related, related)
    np.fill_diagonal(correlation, 1)
    spectrum, axes = np.linalg.eigh(correlation)  # pairs from different rows need not agree with one another
    std = table.std().replace(0, np.nan).fillna(1).to_numpy()
    return (axes * spectrum.clip(1e-4)) @ axes.T * np.outer(std, std)


def _typical(values: Array, column: Input) -> float:
    if not len(present := values[~np.isnan(values)]):
        raise KernelgapError(f"The covariate {column.name!r} has no value in the training rows")
    return float(np.bincount(present.astype(int)).argmax() if column.labels else present.mean())
