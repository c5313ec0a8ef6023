"""Type-II maximum likelihood."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from kernelgap.data import Truth
from kernelgap.errors import KernelgapError
from kernelgap.inference.base import Inference
from kernelgap.inference.lbfgs import SAME_BASIN, Loss, minimise
from kernelgap.inference.space import Space
from kernelgap.models.posterior import SINGULAR, Posterior
from kernelgap.models.process import Process
from kernelgap.observations import Array

CANDIDATES = 24
PILOT_BLOCKS = 10
CLOSE_RIVAL = 0.03  # nats per row


def loss_of(space: Space, process: Process, bayesian: bool = False) -> Loss:
    """The training NLML in units of the data's spread, so that tolerances do not depend on the units of y."""
    rows, unit = len(process.rows), np.log(process.scales.y_std)

    def loss(u: Tensor) -> Tensor:
        total = process.log_likelihood(space.values(u), integrate=bayesian).sum(1)
        if bayesian or space.given_priors:
            total = total + space.log_prior(u, given_only=not bayesian)
        return total / -rows - unit

    return loss


def _losses(loss: Loss, process: Process, points: Array) -> Array:
    return np.nan_to_num(loss(process.tensor(points)).cpu().numpy(), nan=np.inf, posinf=np.inf)


def _pilot(process: Process, rng: np.random.Generator) -> Process:
    """A long series cut down to a few runs of neighbours for its fine structure, and a scatter for its broad one."""
    most = min(group.kind.pilot_rows for group in process.groups)
    if process.longest <= 1.5 * most:
        return process
    kept = []
    for rows in process.rows.rows_by_task().values():
        if len(rows) <= most:
            kept.append(rows)
        elif process.scales.dims > 1:
            kept.append(rng.choice(rows, most, replace=False))
        else:
            edges = np.linspace(0, len(rows), PILOT_BLOCKS + 1).astype(int)
            length = most // (2 * PILOT_BLOCKS)
            kept += [rows[start : start + length] for start in rng.integers(edges[:-1], edges[1:] - length + 1)]
            kept.append(rng.choice(rows, most // 2, replace=False))
    return process.on(process.rows[np.unique(np.concatenate(kept))])


def _distinct(loss: Loss, process: Process, points: Array, losses: Array) -> list[int]:
    """Best first, the optima that a ridge of higher loss parts from every better one."""
    found: list[int] = []
    for index in np.argsort(losses, kind="stable")[: np.isfinite(losses).sum()]:
        if not found or (
            np.abs(points[found] - points[index]).max(1).min() > SAME_BASIN
            and (_losses(loss, process, (points[found] + points[index]) / 2) > losses[index] + 1e-5).all()
        ):
            found.append(index)
    return found


def find_modes(
    space: Space, rng: np.random.Generator, starts: int | None = None, iterations: int = 200, bayesian: bool = False
) -> tuple[Array, Array]:
    """Different local optima and their losses, best first."""
    process = space.process
    pilot = _pilot(process, rng)
    loss = loss_of(space, pilot, bayesian)
    count = starts or (len(space.starts) + 1 if space.plain.all() else 1)  # a network's weights have one start
    points = space.starts[:count]
    if count > len(points) or not np.isfinite(_losses(loss, pilot, points)).any():
        candidates = space.draw(max(CANDIDATES, 2 * count), rng)
        points = np.vstack(
            [points, candidates[np.argsort(_losses(loss, pilot, candidates))[: max(1, count - len(points))]]]
        )
    points, losses = minimise(loss, pilot, points, space.bounds, iterations)
    if pilot is not process:
        points = np.vstack([points[_distinct(loss, pilot, points, losses)], space.starts[:1]])
        loss = loss_of(space, process, bayesian)
        losses = _losses(loss, process, points)
        losses[-1] += CLOSE_RIVAL  # the first start is only a guard against a pilot that misled
        rivals = [index for index in np.argsort(losses)[:2] if losses[index] <= losses.min() + CLOSE_RIVAL]
        points, losses = minimise(loss, process, points[rivals], space.bounds, iterations)
    if not (found := _distinct(loss, process, points, losses)):
        raise KernelgapError(SINGULAR)
    return points[found], losses[found]


@dataclass(frozen=True)
class Optimize(Inference):
    """L-BFGS-B on the logarithms, from the kernel's own starts and the best of some random ones.

    It maximises the likelihood, times any prior that the user gave a `median` or `spread`.

    Args:
        starts: How many. None takes the kernel's own and one more.
        iterations: From each start. 0 keeps the best start as it is.

    >>> kg.fit(data, RBF(), inference=Optimize(starts=1)).diagnostics
    {'on_bound': 0}
    """

    starts: int | None = None
    iterations: int = 200

    def __post_init__(self) -> None:
        self._at_least(starts=1, iterations=0)

    def run(self, process: Process, rng: np.random.Generator, truth: Truth | None = None) -> Posterior:
        space = Space(process)
        best = find_modes(space, rng, self.starts, self.iterations)[0][:1] if space.size else space.starts
        notes = space.notes_on_bounds(best[0])
        return Posterior(
            process, process.with_mean(space.values(process.tensor(best))), {"on_bound": len(notes)}, notes
        )
