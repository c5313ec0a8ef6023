"""The mean: a sum of fixed functions, whose coefficients are solved for or integrated out exactly."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.observations import Array, Observations, Scales

ROUNDING = 1e-13  # a constant series scatters about its computed mean by less than this
DEPENDENT = 1e-10
MIN_ROWS_FOR_A_UNIT = 3


@dataclass(frozen=True)
class Levels:
    """Tasks are independent series. Solvers see each as (y - level) / unit."""

    level: Array  # (T,)
    unit: Array  # (T,)

    @staticmethod
    def of(train: Observations, own_units: bool) -> Levels:
        """With `own_units`, each task's is its standard deviation, relative to their geometric mean."""
        counts = np.bincount(train.task)
        level = np.bincount(train.task, train.y) / counts
        std = np.sqrt(np.bincount(train.task, (train.y - level[train.task]) ** 2) / counts)
        usable = (std > ROUNDING * np.abs(level)) & (counts >= MIN_ROWS_FOR_A_UNIT)
        if not own_units or usable.sum() < 2:
            return Levels(level, np.ones_like(level))
        return Levels(level, np.where(usable, std / np.exp(np.log(std[usable]).mean()), 1.0))

    def standardised(self, rows: Observations) -> Array:
        centred = rows.y - self.level[rows.task]
        counts = np.bincount(rows.task, minlength=len(self.level))
        squares = np.bincount(rows.task, centred**2, len(self.level)) / counts
        varies = np.sqrt(squares) > ROUNDING * np.abs(self.level)
        return centred * (varies / self.unit)[rows.task]

    def only(self, tasks: list[int]) -> Levels:
        return Levels(self.level[tasks], self.unit[tasks])


@dataclass(frozen=True)
class Regression:
    """Generalised least squares for the coefficients that the values lack, for each setting and task."""

    precision: Tensor  # (B, T, P, P): H' K^-1 H, for their basis H
    projection: Tensor  # (B, T, P): H' K^-1 r, where r is y less the part of the mean that is given
    squares: Tensor  # (B, T): r' K^-1 r

    @staticmethod
    def of(quad: Tensor, given: Tensor | None) -> Regression:
        """From the quadratic forms of the basis and y, and the leading coefficients (B, T, K), if any are given."""
        count, projection, squares = 0, quad[..., :-1, -1], quad[..., -1, -1]
        if given is not None:
            count = given.shape[-1]
            column = quad[..., -1] - (quad[..., :count] * given[..., None, :]).sum(-1)
            projection, squares = column[..., count:-1], column[..., -1] - (given * column[..., :count]).sum(-1)
        precision = quad[..., count:-1, count:-1]
        if quad.shape[-1] > 2:  # a column of zeros keeps a coefficient of zero, whatever the hyperparameters
            diagonal = precision.diagonal(dim1=-2, dim2=-1)
            precision = precision + torch.diag_embed(torch.where(diagonal > 0, 1e-12 * diagonal, 1.0))
        return Regression(precision, projection, squares)

    @property
    def size(self) -> int:
        return self.projection.shape[-1]

    def solve(self) -> tuple[Tensor, Tensor]:
        """The best coefficients (B, T, P), and r' K^-1 r for what they leave."""
        if not self.size:
            return self.projection, self.squares
        if self.size == 1:
            best = self.projection / self.precision[..., 0]
        else:
            best = torch.linalg.solve_ex(self.precision, self.projection[..., None])[0][..., 0]
        return best, (self.squares - (best * self.projection).sum(-1)).clamp_min(0)


@dataclass(frozen=True)
class Mean:
    """A constant, then a slope for each of some inputs, then a coefficient for each covariate."""

    sloped: list[int]
    centre: Array  # of those inputs and the covariates
    width: Array  # likewise: what makes their basis functions free of units
    labels: dict[str, tuple[str, ...]]  # by the name of each vector of coefficients, those of its entries
    usable: Array  # (T, P): the functions that those before them do not already give, on each task's rows

    @staticmethod
    def of(scales: Scales, linear: bool, covariates: tuple[str, ...]) -> Mean:
        sloped = [dim for dim, column in enumerate(scales.inputs) if linear and not column.labels]
        z = scales.train.z[:, : len(covariates)]
        spread = z.std(0)
        centre, width = np.r_[scales.centre[sloped], z.mean(0)], np.r_[scales.span[sloped], np.where(spread, spread, 1)]
        labels = {
            "mean": ("",),
            "mean_slope": tuple(scales.inputs[dim].name for dim in sloped),
            "coefficient": covariates,
        }
        every = np.ones((scales.train.task.max() + 1, 1 + len(centre)), bool)
        mean = Mean(sloped, centre, width, {name: label for name, label in labels.items() if label}, every)
        if not len(centre):
            return mean
        bases = (mean.basis(series) for series in scales.series)
        return replace(mean, usable=_independent(np.stack([basis.T @ basis for basis in bases])))

    def only(self, tasks: list[int]) -> Mean:
        return replace(self, usable=self.usable[tasks])

    @property
    def idle(self) -> list[str]:
        """The columns that get no coefficient in any task."""
        names = [name for label in self.labels.values() for name in label]
        return [name for name, used in zip(names, np.ravel(self.usable.any(0)), strict=True) if not used]

    def basis(self, rows: Observations) -> Array:
        """(N, P)"""
        columns = np.hstack([rows.x[:, self.sloped], rows.z[:, : len(self.centre) - len(self.sloped)]])
        return np.hstack([np.ones((len(rows), 1)), (columns - self.centre) / self.width]) * self.usable[rows.task]

    def coefficients(self, values: Values, levels: Levels) -> Tensor | None:
        """Those on the basis (B or 1, T, K), as far as the values have them."""
        if "mean" not in values:
            return None
        level, unit = (values["mean"].new_tensor(array)[:, None] for array in (levels.level, levels.unit))
        constant = (values["mean"] - level) / unit
        if not (slopes := [values[name] for name in self.labels if name != "mean" and name in values]):
            return constant
        scaled = torch.cat(slopes, -1) * constant.new_tensor(self.width) / unit
        return torch.cat([constant.expand(*scaled.shape[:-1], 1), scaled], -1)

    def values(self, coefficients: Tensor, levels: Levels) -> Values:
        """The last K coefficients (B, T, K) in the data's units."""
        count = coefficients.shape[-1]
        natural = coefficients * coefficients.new_tensor(levels.unit[:, None] / np.r_[1.0, self.width][-count:])
        names = [name for name in self.labels if name != "mean" or count > len(self.width)]
        values = dict(zip(names, natural.split([len(self.labels[name]) for name in names], -1), strict=True))
        if "mean" in values:
            values["mean"] = values["mean"] + natural.new_tensor(levels.level)[:, None]
        return values


def _independent(grams: Array) -> Array:
    """Gaussian elimination on each of (T, P, P), which passes over a column that has nothing left."""
    usable, size = np.empty(grams.shape[:2], bool), grams[:, 0, 0] + grams.diagonal(0, 1, 2).T
    for column in range(grams.shape[1]):
        pivot = grams[:, column, column]
        usable[:, column] = pivot > DEPENDENT * size[column]
        weight = usable[:, column] / np.where(usable[:, column], pivot, 1)
        grams = grams - weight[:, None, None] * grams[:, :, [column]] * grams[:, [column]]
    return usable
