"""The mismatch paper's grid search."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kernelgap.data import Truth
from kernelgap.errors import KernelgapError
from kernelgap.hyperparameters import Values
from kernelgap.inference.base import Inference, Work
from kernelgap.inference.lbfgs import minimise
from kernelgap.inference.modes import loss_of
from kernelgap.inference.space import Space
from kernelgap.models.posterior import SINGULAR, Posterior
from kernelgap.models.process import Process, take
from kernelgap.observations import Array

GRID_SPANS = (1 / 200, 50)
ITERATIONS = 100


@dataclass(frozen=True)
class Lengthscale(Inference):
    """The best of a log-spaced grid of lengthscales, with every metric at each of them.

    Unless `optimize_all`, a null mean or variance takes the generator's value, else the training data's.
    Any other null is optimised at each lengthscale.

    Args:
        points: Of the grid, from 1/200 to 50 spans.
        optimize_all: Whether to optimise a null mean and variance too.
        id_curves: Whether the curve has the ID metrics, which double its cost.
        select: The metric to choose by. A test metric marks the fit as having seen test data.

    >>> len(kg.fit(data, RBF(), inference=Lengthscale(points=5)).curve)
    5
    """

    points: int = 100
    optimize_all: bool = False
    id_curves: bool = False
    select: Literal["nlml_train", "nlml_id", "diag_nlml_id", "rmse_id", "nlml_ood", "diag_nlml_ood", "rmse_ood"] = (
        "nlml_train"
    )

    def __post_init__(self) -> None:
        self._at_least(points=2)

    def check(self, process: Process) -> None:
        super().check(process)
        if "lengthscale" not in process.hyperparameters:
            raise KernelgapError(
                "inference=lengthscale needs a kernel with one hyperparameter called lengthscale. "
                "Use inference=optimize"
            )
        if any(hyperparameter.role == "weights" for hyperparameter in process.hyperparameters.values()):
            raise KernelgapError(
                "A network's weights absorb the lengthscale, so a grid over it says nothing. Use inference=optimize"
            )
        if process.hyperparameters["lengthscale"].has_prior:
            raise KernelgapError("A grid search has no use for a prior on the lengthscale. Give only low and high")

    def work(self, process: Process) -> Work:
        others = Space(process, {} if self.optimize_all else self._fixed(process, None)).names != "lengthscale"
        return Work(self.points * (1 + 10 * others.sum()), self.points)

    def _fixed(self, process: Process, truth: Truth | None) -> Values:
        fixed, declared = {}, process.hyperparameters
        if process.mean_is_constant:
            fixed["mean"] = process.tensor(process.levels.level * (truth is None))[None, :, None]
        if "variance" in declared and not declared["variance"].held:
            known = truth.kernel.hyperparameters if truth else {}
            amplitudes = [true.variance for true in known.values() if true.amplitude]
            start = np.full((1, 1, 1), sum(amplitudes) or declared["variance"].starts[0, 0])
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

    def run(self, process: Process, rng: np.random.Generator, truth: Truth | None = None) -> Posterior:
        space = Space(process, {} if self.optimize_all else self._fixed(process, truth))
        grid = self._grid(space)
        if (space.names != "lengthscale").any():
            grid = self._optimise_others(space, grid)
        every = Posterior(process, process.with_mean(space.values(process.tensor(grid))))
        if not np.isfinite(heights := every.log_marginal().sum(1)).any():
            raise KernelgapError(SINGULAR)
        best = int(np.nanargmax(heights))
        notes = space.notes_on_bounds(grid[best]) + self.notes_on_ends(best, len(grid))
        return Posterior(process, take(every.values, slice(best, best + 1)), {"on_bound": len(notes)}, notes, every)

    @staticmethod
    def notes_on_ends(best: int, points: int) -> tuple[str, ...]:
        at_an_end = points > 1 and best in (0, points - 1)
        note = f"lengthscale ended on the {'upper' if best else 'lower'} bound of its grid: try inference=optimize"
        return (note,) if at_an_end else ()
