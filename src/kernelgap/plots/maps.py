"""Two inputs as a map."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from kernelgap.data import Dataset, Training
from kernelgap.data.dataset import TRAIN
from kernelgap.data.geography import continuous_inputs
from kernelgap.data.grid import grid_over
from kernelgap.evaluation.predictions import predictions
from kernelgap.evaluation.variogram import variogram
from kernelgap.kernels.sphere import around, centre_of
from kernelgap.methods import Fitted
from kernelgap.observations import Array
from kernelgap.plots.canvas import INK, PURPLE, panels, styled

SIDE = 70
DENSE_ROWS = 10_000  # so many rows paint a map by themselves
MAX_POINTS, MAX_SITES = 200_000, 3000
POLAR = 70  # degrees


class _Sheet:
    """Where a row lies on the page."""

    def __init__(self, training: Training) -> None:
        self.training, columns = training, training.columns
        self.dims = list(columns.geographic) or [0, 1]
        self.centre = centre_of(training.rows.x[:, self.dims]) if columns.geographic else np.zeros(2)
        self.polar = bool(
            (np.sign(self.centre[1]) * training.rows.x[:, self.dims[1]] > 0).all() and abs(self.centre[1]) > POLAR
        )
        self.names = ["east (km)", "north (km)"] if self.polar else [columns.x[dim] for dim in self.dims]
        self.stretch = 1.0 if self.polar else 1 / np.cos(np.radians(min(abs(self.centre[1]), POLAR)))
        width, height = np.ptp(self.points(training.rows.x), axis=0)
        self.shape = self.stretch * height / width if width and height else 1.0
        self.true = training.is_spatial

    def points(self, x: Array) -> Array:
        if self.polar:
            return around(torch.tensor(x[:, self.dims]), torch.tensor(self.centre))[:, :2].numpy()
        return continuous_inputs(x, self.training.rows.x, self.training.columns)[:, self.dims]

    def paint(self, axes: Axes, x: Array, values: Array, title: str, gridded: bool, **colours: Any) -> None:
        east, north = self.points(x).T
        painted: ScalarMappable
        if gridded:
            shading: Any = "gouraud" if self.polar else "nearest"
            painted = axes.pcolormesh(
                *(array.reshape(SIDE, SIDE) for array in (east, north, values)), shading=shading, **colours
            )
        else:
            size = np.clip(7e4 / len(self.training.rows), 0.6, 22)
            painted = axes.scatter(east, north, size, values, marker="s" if size < 7 else "o", linewidths=0, **colours)
        axes.figure.colorbar(painted, ax=axes, shrink=0.8)
        axes.set(xlabel=self.names[0], ylabel=self.names[1], aspect=self.stretch if self.true else "auto")
        axes.locator_params(nbins=4)
        axes.set_title(title, loc="left")


def _draw_variogram(axes: Axes, fitted: Fitted) -> None:
    bins = variogram(fitted)
    axes.plot(bins["distance"], bins["data"], "o", color=INK, markersize=4, label="training rows")
    if "kernel" in bins:
        axes.plot(bins["distance"], bins["kernel"], color=PURPLE, label="fitted kernel and noise")
    rows = fitted.training.rows[:1]
    scale = "" if fitted.on_own_scale(rows) is rows else ", warped"
    axes.set(xlabel="distance (km)" if fitted.columns.geographic else "distance", ylabel=f"semivariance{scale}")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.set_title("variogram")
    axes.legend()


@styled
def plot_map(fitted: Fitted, data: Dataset, title: str = "", table: pd.DataFrame | None = None) -> Figure | None:
    """The first task's mean, its uncertainty, its errors and its variogram. None unless there are two numeric inputs.

    With covariates, which are known only there, it is drawn at the data's own rows.

    >>> plot_map(kg.fit(data, RBF()), data) is None
    True
    """
    if not data.columns.is_map:
        return None
    sheet, own = _Sheet(data.training), np.flatnonzero(data.rows.task == 0)
    own = np.sort(np.random.default_rng(0).permutation(own)[:MAX_POINTS])
    at_rows = predictions(fitted, data, own) if table is None else table.loc[own]
    x, trained = data.rows.x[own], data.split[own] == TRAIN
    if gridded := not data.columns.covariates and len(own) < DENSE_ROWS:
        grid = grid_over(data.training, SIDE, 1)
        places, surface = grid.x, (fitted if len(own) < 200 else fitted.sketch).results(grid)
    else:
        places, surface = x, at_rows
    figure, (mean, std, errors, spread) = panels(
        4, 2, 5.2, float(np.clip(3.7 * sheet.shape + 0.6, 2.6, 5)) if sheet.true else 4
    )
    figure.set_layout_engine("compressed")
    sheet.paint(mean, places, surface["mean"].to_numpy(), f"mean {data.columns.y}", gridded, cmap="viridis")
    sheet.paint(std, places, surface["std"].to_numpy(), "standard deviation", gridded, cmap="magma_r", vmin=0)
    scored = trained if trained.all() else ~trained
    error = (at_rows["y"] - at_rows["mean"]).to_numpy()[scored]
    limit, what = np.quantile(np.abs(error), 0.98) or 1.0, "training" if trained.all() else "held-out"
    sheet.paint(
        errors, x[scored], error, f"{what} value less the mean", False, cmap="coolwarm", vmin=-limit, vmax=limit
    )
    for axes in (std, errors) if trained.sum() <= MAX_SITES else ():
        axes.plot(
            *sheet.points(x[trained]).T,
            ".",
            color=INK,
            markersize=np.clip(50 / trained.sum() ** 0.5, 1.5, 5),
            markeredgewidth=0,
        )
    errors.set(xlim=mean.get_xlim(), ylim=mean.get_ylim())
    _draw_variogram(spread, fitted)
    figure.suptitle(title, fontsize=11)
    return figure
