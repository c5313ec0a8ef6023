"""Local optima: from many starts on a small part of the data, then polished on ever more of it."""

from itertools import pairwise

import numpy as np
from torch import Tensor

from kernelgap.errors import KernelgapError
from kernelgap.inference.lbfgs import LOSS_TOLERANCE, SAME_BASIN, Loss, minimise
from kernelgap.inference.newton import hessian, polish
from kernelgap.inference.pilot import pilots
from kernelgap.inference.space import Space
from kernelgap.models.posterior import SINGULAR
from kernelgap.models.process import Process
from kernelgap.observations import Array

CANDIDATES = 24
MOST_POLISHED = 40  # hyperparameters; the Hessian of more would cost more than it saves
PLAIN = 0.5  # a likelihood's cost without its gradient, relative to that with it
MODE_TOLERANCE = 5e-4  # nats
CLOSE_PERIOD = 4.0  # nats


def loss_of(space: Space, process: Process, bayesian: bool = False) -> Loss:
    """The training NLML in units of the data's spread, so that tolerances do not depend on the units of y."""
    rows, unit = len(process.rows), np.log(process.scales.y_std)

    def loss(u: Tensor) -> Tensor:
        space.seconds += process.fixed_seconds + len(u) * process.batched_seconds * (1 if u.requires_grad else PLAIN)
        total = process.log_likelihood(space.values(u), integrate=bayesian).sum(1)
        if bayesian or space.given_priors:
            total = total + space.log_prior(u, given_only=not bayesian)
        return total / -rows - unit

    return loss


class _Landscape:
    """The loss on one set of rows."""

    def __init__(self, space: Space, process: Process, bayesian: bool) -> None:
        self.space, self.process, self.loss = space, process, loss_of(space, process, bayesian)
        # A posterior is as wide as a nat, so its mode need not be found to the last digit.
        self.tolerance = MODE_TOLERANCE / len(process.rows) if bayesian else LOSS_TOLERANCE

    def at(self, points: Array) -> Array:
        return np.nan_to_num(self.loss(self.process.tensor(points)).cpu().numpy(), nan=np.inf, posinf=np.inf)

    def units(self, points: Array) -> Array:
        """A step for each coordinate. A period's peak is as narrow as its cycle is lasting, so it is measured."""
        units, finest = np.ones_like(points), self.space.finest(points)
        for axis in np.flatnonzero(self.space.cyclic):
            nudge = 0.05 * finest * (np.arange(self.space.size) == axis)
            before, at, after = np.split(self.at(np.vstack([points - nudge, points, points + nudge])), 3)
            with np.errstate(invalid="ignore", divide="ignore"):
                width = np.nan_to_num(nudge[:, axis] / np.sqrt(np.abs(before - 2 * at + after)))
            units[:, axis] = width.clip(0.03 * finest[:, axis], 0.3 * self.space.broadest[axis])
        return units

    def descended(self, points: Array, iterations: int) -> tuple[Array, Array]:
        return minimise(
            self.loss, self.process, points, self.space.bounds, iterations, self.units(points), self.tolerance
        )

    def distinct(self, points: Array, losses: Array) -> tuple[Array, Array]:
        """Best first, the optima that a ridge of higher loss parts from every better one."""
        found: list[int] = []
        for index in np.argsort(losses, kind="stable")[: np.isfinite(losses).sum()]:
            if not found or (
                np.abs(points[found] - points[index]).max(1).min() > SAME_BASIN
                and (self.at((points[found] + points[index]) / 2) > losses[index] + 1e-5).all()
            ):
                found.append(index)
        return points[found], losses[found]

    def from_starts(self, rng: np.random.Generator, starts: int | None, iterations: int) -> tuple[Array, Array]:
        space = self.space
        count = starts or (len(space.starts) + 1 if space.plain.all() else 1)  # a network's weights have one start
        points = space.starts[:count]
        if count > len(points) or not np.isfinite(self.at(points)).any():
            candidates = space.draw(max(CANDIDATES, 2 * count), rng)
            points = np.vstack([points, candidates[np.argsort(self.at(candidates))[: max(1, count - len(points))]]])
        return self.distinct(*self.descended(points, iterations))

    def from_pilot(self, pilot: _Landscape, modes: Array, guard: bool, iterations: int) -> tuple[Array, Array]:
        """A pilot's best one or two modes, polished. The first start is a `guard` against a pilot that misled."""
        points = np.vstack([modes, self.space.starts[:1]]) if guard or not len(modes) else modes
        if len(points) > 1:
            margin, losses = max(15 / len(pilot.process.rows), 0.003), self.at(points)
            losses[len(modes) :] += margin
            points = points[[index for index in np.argsort(losses)[:2] if losses[index] <= losses.min() + margin]]
        if self.space.size > MOST_POLISHED:
            return self.distinct(*self.descended(points, iterations))
        results = []
        for point, units in zip(points, pilot.units(points), strict=True):
            curvature = hessian(pilot.loss, pilot.process, point, self.space.bounds, units)[0]
            results.append(polish(self.loss, self.process, point, curvature, self.space.bounds, iterations, units))
        return self.distinct(*map(np.array, zip(*results, strict=True)))


def find_modes(
    space: Space, rng: np.random.Generator, starts: int | None = None, iterations: int = 200, bayesian: bool = False
) -> tuple[Array, Array]:
    """Different local optima and their losses, best first."""
    levels = [_Landscape(space, process, bayesian) for process in pilots(space.process, rng)]
    start, guide = space.process.start, space.process.parts.solving.guide or {}
    if start and len(levels) > 1:
        points, losses = levels[-1].from_pilot(levels[-2], space.point(start)[None], False, iterations)
    else:
        if not start and bayesian and space.free.keys() <= guide.keys():  # a search has been made
            start = {name: value[None, None] for name, value in guide.items()}
        if start:
            points, losses = levels[0].distinct(*levels[0].descended(space.point(start)[None], iterations))
        else:
            points, losses = levels[0].from_starts(rng, starts, iterations)
        for pilot, level in pairwise(levels):
            points, losses = level.from_pilot(pilot, points, pilot is levels[0], iterations)
    if not len(points):
        raise KernelgapError(SINGULAR)
    return points, losses


def guided(process: Process, rng: np.random.Generator) -> Process:
    """With a rough fit by which its solver finds near rows, if it needs one. Along a lone input, nearness is plain."""
    if not any(group.kind.name == "vecchia" for group in process.groups):
        return process
    guide = process.kernel.starts()
    if process.start:
        return process.solved(guide={name: process.start[name][0, 0] for name in guide})
    spaces = process.kernel.coordinates(process.tensor(process.rows.x[:1]), guide)
    space = Space(pilots(process, rng)[0].solved(name="vecchia" if process.scales.dims == 2 else "dense"))
    if space.size and space.plain.all() and any(coordinates.shape[1] > 1 for coordinates in spaces):
        best = space.values(process.tensor(find_modes(space, rng, len(space.starts), 30, bayesian=True)[0][:1]))
        guide = {name: value[0, 0] for name, value in best.items()}
    return process.solved(guide=guide)


def notes_on_periods(space: Space, modes: Array, losses: Array) -> tuple[str, ...]:
    """Aliases and multiples that fit nearly as well as the best."""
    behind, natural, notes = len(space.process.rows) * (losses - losses[0]), space.natural(modes), []
    for axis in np.flatnonzero(space.cyclic):
        apart = np.abs(modes[:, axis] - modes[0, axis]) > space.finest(modes[:1])[0, axis]
        rivals = [
            f"{natural[at, axis]:.6g} at {behind[at]:.1f} nats worse"
            for at in np.flatnonzero(apart & (behind < CLOSE_PERIOD))
        ]
        if rivals:
            name = space.names[axis]
            notes.append(
                f"{name} has close rivals ({', '.join(rivals[:3])}): add rows at other phases, or bound it to choose"
            )
    return tuple(notes)
