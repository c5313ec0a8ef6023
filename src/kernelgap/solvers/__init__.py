"""Solvers, and the choice among them from what each says of itself."""

from typing import Literal

from kernelgap.errors import DataError, KernelgapError, MemoryShortageError
from kernelgap.runtime.resources import free_memory
from kernelgap.solvers.base import CACHE_SIZE, NEIGHBOURS, Conditional, Series, Solver, Terms
from kernelgap.solvers.dense import Dense
from kernelgap.solvers.features import Features
from kernelgap.solvers.state_space import StateSpace
from kernelgap.solvers.toeplitz import Toeplitz
from kernelgap.solvers.vecchia import Vecchia

__all__ = ["CACHE_SIZE", "NEIGHBOURS", "Conditional", "Dense", "Series", "Solver", "SolverName", "Terms", "choose"]

SolverName = Literal["auto", "dense", "features", "toeplitz", "state_space", "vecchia"]
SOLVERS: tuple[type[Solver], ...] = (Dense, Features, Toeplitz, StateSpace, Vecchia)
ADVICE = (
    "With model=gp, model.solver=auto and device=cpu, every kernel but fkl takes 2 million rows, and on one input "
    "matern32 or seasonal 10 million"
)


def choose(series: Series, name: SolverName = "auto", exact: bool = True) -> type[Solver]:
    """The fastest solver, which is to be `exact` or need not be, or the one named."""
    offered = {solver.name: solver for solver in SOLVERS if solver.applies(series)}
    if name == "auto":
        allowed = [solver for solver in offered.values() if not exact or solver.is_exact(series)]
        return min(
            allowed, key=lambda kind: (len(series.x) > kind.limit(series), kind.seconds(series) * kind.least_gain)
        )
    if name not in offered:
        raise KernelgapError(
            f"model.solver={name} does not suit this kernel, data and device. Choose from: auto, {', '.join(offered)}"
        )
    return offered[name]


def check_size(solver: type[Solver], series: Series) -> None:
    """Refuse a series that is too long for the solver, or for the memory at hand."""
    if (rows := len(series.x)) > (limit := solver.limit(series)):
        raise DataError(f"A series of {rows:,} rows is past the limit of {limit:,} for this kernel's solver. {ADVICE}")
    if (needed := solver.memory(series)) > 10**7 and needed > (free := free_memory(series.device)):
        raise MemoryShortageError(
            f"A series of {rows:,} rows needs about {needed / 1e9:.1f} GB with this kernel, and "
            f"{free / 1e9:.1f} GB is free. {ADVICE}"
        )
