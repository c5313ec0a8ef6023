"""Exact solvers, and the choice among them from what a kernel offers."""

from typing import Literal, TypeAlias

import numpy as np
import torch

from kernelgap.errors import DataError, KernelgapError, MemoryShortageError
from kernelgap.kernels import FeatureKernel, Kernel
from kernelgap.observations import Array, lattice
from kernelgap.resources import free_memory
from kernelgap.solvers.base import CACHE_SIZE, Conditional, Solver, Terms
from kernelgap.solvers.dense import Dense
from kernelgap.solvers.features import Features
from kernelgap.solvers.state_space import StateSpace
from kernelgap.solvers.toeplitz import Toeplitz

__all__ = ["CACHE_SIZE", "Conditional", "Dense", "Solver", "SolverName", "Terms", "check_size", "choose"]

SolverName: TypeAlias = Literal["auto", "dense", "features", "toeplitz", "state_space"]
SOLVERS: dict[str, type[Solver]] = {
    "dense": Dense,
    "features": Features,
    "toeplitz": Toeplitz,
    "state_space": StateSpace,
}

MAX_DENSE_ROWS = 20_000
MAX_FEATURE_CELLS = 3 * 10**8
MAX_STATE_SPACE_ROWS = 10**7
COMPILED_ROWS = 250  # below this, loading numba takes longer than it saves


def choose(
    kernel: Kernel, x: Array, row_noise: Array, device: torch.device, name: SolverName = "auto", tasks: int = 1
) -> type[Solver]:
    """The fastest solver for sorted inputs x, or the one named."""
    rows, line = len(x), x.shape[1] == 1 and device.type == "cpu"
    features = kernel.feature_count if isinstance(kernel, FeatureKernel) else None
    grid = lattice(x[:, 0], rows) if line and kernel.stationary and rows <= MAX_DENSE_ROWS else None
    offered = {
        "state_space": line and kernel.state_size is not None,
        "toeplitz": grid is not None and (np.diff(grid[1]) == 1).all() and np.ptp(row_noise) == 0,
        "features": features is not None,
        "dense": True,
    }
    if name != "auto":
        if not offered[name]:
            usable = ", ".join(each for each in offered if offered[each])
            raise KernelgapError(
                f"model.solver={name} does not suit this kernel, data and device. Choose from: auto, {usable}"
            )
        return SOLVERS[name]
    large = rows * tasks**0.5 >= COMPILED_ROWS
    if offered["state_space"] and large:
        return StateSpace
    if features is not None and features < rows / (8 if offered["toeplitz"] else 1):
        return Features
    return Toeplitz if offered["toeplitz"] and large else Dense


def check_size(solver: type[Solver], kernel: Kernel, rows: int, device: torch.device) -> None:
    """Refuse a series that is too long for its solver or for the memory at hand, before anything is allocated."""
    if solver is StateSpace:
        limit, numbers = MAX_STATE_SPACE_ROWS, 50 * rows
    elif solver is Features:
        limit, numbers = MAX_FEATURE_CELLS // kernel.feature_count, 4 * rows * kernel.feature_count
    else:
        limit, numbers = MAX_DENSE_ROWS, 4 * rows**2
    advice = (
        "On one input and device=cpu, kernel=matern12, matern32 and matern52 take 10 million rows; model=dct, 1 million"
    )
    if rows > limit:
        raise DataError(f"A series of {rows:,} rows is past the limit of {limit:,} for this kernel's solver. {advice}")
    if numbers > 10**6 and 8 * numbers > (free := free_memory(device)):
        raise MemoryShortageError(
            f"A series of {rows:,} rows needs about {8 * numbers / 1e9:.1f} GB with this kernel, and "
            f"{free / 1e9:.1f} GB is free. {advice}"
        )
