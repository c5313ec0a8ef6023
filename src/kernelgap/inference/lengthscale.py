"""The mismatch paper's grid search."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kernelgap.data import Dataset
from kernelgap.errors import KernelgapError
from kernelgap.hyperparameters import Values
from kernelgap.inference.base import Inference
from kernelgap.inference.lbfgs import minimise
from kernelgap.inference.optimize import loss_of
from kernelgap.inference.space import Space
from kernelgap.metrics import score_settings
from kernelgap.models import Process
from kernelgap.models.process import take
from kernelgap.observations import Array
from kernelgap.posterior import SINGULAR, Posterior

GRID_SPANS = (1 / 200, 50)
ITERATIONS = 100


@dataclass(frozen=True)
class Lengthscale(Inference):
    """The best of a log-spaced grid of lengthscales, with every metric at each of them.

    Unless `optimize_all`, a null mean or variance takes the generator's value, else the training data's.
    The ID metrics double the cost, and join the curve only with `id_curves` or where they are needed.
    Any other null is optimised at each lengthscale. Selecting by a test metric marks the run as having seen test data.
    """

    points: int = 100
    optimize_all: bool = False
    id_curves: bool = False
    select: Literal["nlml_train", "nlml_id", "diag_nlml_id", "rmse_id", "nlml_ood", "diag_nlml_ood", "rmse_ood"] = (
        "nlml_train"
    )

    def __post_init__(self) -> None:
        self._at_least(points=2)

    def check(self, process: Process, data: Dataset) -> None:
        super().check(process, data)
        if "lengthscale" not in process.hyperparameters:
            raise KernelgapError(
                "inference=lengthscale needs a kernel with one hyperparameter called lengthscale. "
                "Use inference=optimize"
            )
        if any(each.role == "weights" for each in process.hyperparameters.values()):
            raise KernelgapError(
                "A network's weights absorb the lengthscale, so a grid over it says nothing. Use inference=optimize"
            )
        if not len(getattr(data, split := self.select.rpartition("_")[2])):
            raise KernelgapError(f"inference.select={self.select} needs {split} rows, and this dataset has none")

    def _fixed(self, process: Process, data: Dataset) -> Values:
        fixed, declared = {}, process.hyperparameters
        if process.model.mean is None:
            fixed["mean"] = process.tensor(process.level * (data.truth is None))[None, :, None]
        if "variance" in declared and not declared["variance"].held:
            known = data.truth.kernel.hyperparameters if data.truth else {}
            true = [each.starts[0].sum() for each in known.values() if each.amplitude]
            start = np.full((1, 1, 1), sum(true) or declared["variance"].starts[0, 0])
            fixed["variance"] = process.tensor(start.clip(*declared["variance"].bounds))
        return fixed

    def _grid(self, space: Space) -> Array:
        """Points (grid, size) at the first start, but for the lengthscale."""
        if (lengthscale := space.free.get("lengthscale")) is None:
            return space.starts[:1]
        ends = np.outer(GRID_SPANS, np.resize(lengthscale.unit, lengthscale.size)).clip(*lengthscale.bounds)
        ends = ends if (ends[0] < ends[1]).all() else lengthscale.bounds
        grid = np.repeat(space.starts[:1], self.points, 0)
        low, high = np.log(ends / lengthscale.starts[0]) / lengthscale.step
        grid[:, space.names == "lengthscale"] = np.linspace(low, high, self.points)
        return grid

    def _optimise_others(self, space: Space, grid: Array) -> Array:
        pinned, loss = space.names == "lengthscale", loss_of(space, space.process)
        bounds = np.where(pinned, grid, space.bounds[:, None])
        grid, losses = minimise(loss, space.process, grid, bounds, ITERATIONS)
        # A lengthscale whose own descent went astray starts again from a neighbour's result, if that is better.
        changed = np.ones(len(grid), bool)
        while changed.any():
            offered, changed = changed, np.zeros_like(changed)
            for shift in (1, -1):
                starts = np.where(pinned, grid, np.roll(grid, shift, 0))
                if len(at := np.flatnonzero(np.roll(offered, shift))):
                    at = at[loss(space.process.tensor(starts[at])).cpu().numpy() < losses[at] - 1e-3]
                if len(at):
                    grid[at], losses[at] = minimise(loss, space.process, starts[at], bounds[:, at], ITERATIONS)
                    changed[at] = True
        return grid

    def run(self, process: Process, data: Dataset, rng: np.random.Generator) -> Posterior:
        space = Space(process, {} if self.optimize_all else self._fixed(process, data))
        grid = self._grid(space)
        if (space.names != "lengthscale").any():
            grid = self._optimise_others(space, grid)
        every = Posterior(process, process.with_mean(space.values(process.tensor(grid))))
        with_id = self.id_curves or self.select.endswith("_id") or not len(data.ood)
        curve = score_settings(every, data, ("ood", "id") if with_id else ("ood",)).assign(**every.samples())
        if not np.isfinite(curve[self.select]).any():
            raise KernelgapError(SINGULAR)
        best = int(curve[self.select].idxmin())
        notes = space.notes_on_bounds(grid[best])
        if len(grid) > 1 and best in (0, len(grid) - 1):
            notes += (f"lengthscale ended on the {'upper' if best else 'lower'} bound of its grid",)
        values = take(every.values, slice(best, best + 1))
        return Posterior(process, values, {"on_bound": len(notes)}, notes, curve.dropna(), self.select != "nlml_train")
