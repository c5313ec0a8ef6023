"""The distribution of new observations, one row at a time."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import special
from scipy.optimize.elementwise import find_root

from kernelgap.models.gp import log_density
from kernelgap.observations import Array

TAIL = 0.025  # intervals hold 95%


@dataclass(frozen=True)
class Predictive:
    """For each of M rows, an even mixture of B normal or Student-t components. Every field is (B, M)."""

    means: Array
    latent_variances: Array
    variances: Array
    df: Array | None

    @property
    def mean(self) -> Array:
        return self.means.mean(0)

    @property
    def std(self) -> Array:
        return np.sqrt(self.variances.mean(0) + self.means.var(0))

    @property
    def std_latent(self) -> Array:
        return np.sqrt(self.latent_variances.mean(0) + self.means.var(0))

    def log_densities(self, y: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            logdet, quad = np.log(self.variances), (y - self.means) ** 2 / self.variances
        return log_density(
            torch.tensor(logdet), torch.tensor(quad), 1, None if self.df is None else torch.tensor(self.df)
        ).numpy()

    def cdfs(self, y: Array, rows: Array | slice = slice(None)) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            z = (y - self.means[:, rows]) / np.sqrt(self.variances[:, rows])
        if self.df is None:
            return special.ndtr(z)
        df = self.df[:, rows]
        return special.stdtr(df, z * np.sqrt(df / (df - 2)))

    def quantile(self, probability: float) -> Array:
        if self.df is None:
            z = special.ndtri(probability)
        else:
            df, where = np.unique(self.df, return_inverse=True)
            z = (special.stdtrit(df, probability) * np.sqrt((df - 2) / df))[where]
        quantiles = self.means + z * np.sqrt(self.variances)
        low, width = quantiles.min(0), np.ptp(quantiles, axis=0)
        rows = np.flatnonzero(width > 1e-9 * self.std)
        if len(rows):  # the mixture's quantile lies between its components'
            found = find_root(
                lambda t, at: self.cdfs(low[at] + t * width[at], at).mean(0) - probability,
                (-1e-3, 1 + 1e-3),
                args=(rows,),
                tolerances={"xatol": 1e-10},
            )
            low[rows] += np.nan_to_num(found.x, nan=0.5) * width[rows]
        return low
