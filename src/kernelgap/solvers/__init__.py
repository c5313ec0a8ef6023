"""Solvers, and the choice among them from what each says of itself."""

from typing import Literal, TypeAlias

from kernelgap.errors import DataError, KernelgapError, MemoryShortageError
from kernelgap.runtime.resources import free_memory
from kernelgap.solvers.base import CACHE_SIZE, Conditional, Series, Solver, Terms
from kernelgap.solvers.dense import Dense
from kernelgap.solvers.features import Features
from kernelgap.solvers.state_space import StateSpace
from kernelgap.solvers.toeplitz import Toeplitz

__all__ = ["CACHE_SIZE", "Conditional", "Dense", "Series", "Solver", "SolverName", "Terms", "choose"]

SolverName: TypeAlias = Literal["auto", "dense", "features", "toeplitz", "state_space"]
SOLVERS: tuple[type[Solver], ...] = (Dense, Features, Toeplitz, StateSpace)
ADVICE = (
    "On one input and device=cpu, kernel=matern12, matern32 and matern52 take 10 million rows; model=dct, 1 million"
)


def choose(series: Series, name: SolverName = "auto") -> type[Solver]:
    """The fastest solver, or the one named. A series that is too long for it, or for the memory at hand, is refused."""
    offered = {solver.name: solver for solver in SOLVERS if solver.applies(series)}
    if name != "auto" and name not in offered:
        raise KernelgapError(
            f"model.solver={name} does not suit this kernel, data and device. Choose from: auto, {', '.join(offered)}"
        )
    solver = min(offered.values(), key=lambda kind: kind.seconds(series)) if name == "auto" else offered[name]
    if (rows := len(series.x)) > (limit := solver.limit(series)):
        raise DataError(f"A series of {rows:,} rows is past the limit of {limit:,} for this kernel's solver. {ADVICE}")
    if (needed := solver.memory(series)) > 10**7 and needed > (free := free_memory(series.device)):
        raise MemoryShortageError(
            f"A series of {rows:,} rows needs about {needed / 1e9:.1f} GB with this kernel, and "
            f"{free / 1e9:.1f} GB is free. {ADVICE}"
        )
    return solver
