"""Handing a process's tasks to solvers."""

from collections import defaultdict

import numpy as np

from kernelgap.kernels import FeatureKernel
from kernelgap.models.groups import Group, Parts
from kernelgap.models.stack import Stack
from kernelgap.observations import Observations
from kernelgap.solvers import CACHE_SIZE, Dense, choose

MAX_GROUP_TASKS = 128
MAX_GROUP_NUMBERS = 2 * 10**7
LONGEST_STACKED = 80  # rows
FEWEST_STACKED = 3  # different layouts


def grouped(parts: Parts, rows: Observations) -> list[Group]:
    """Tasks with the same inputs share a solver, and short ones that differ are stacked."""
    layouts: dict[int, dict[tuple[bytes, ...], list[Observations]]] = defaultdict(lambda: defaultdict(list))
    for at in rows.rows_by_task().values():
        own = rows[at]
        layouts[len(own)][own.x.tobytes(), own.z.tobytes(), parts.noise_key(own).tobytes()].append(own)
    may_stack = parts.solving.name in ("auto", "dense") and not isinstance(parts.kernel, FeatureKernel)
    groups: list[Group] = []
    for length, alike in layouts.items():
        if may_stack and not parts.own_kernels and length <= LONGEST_STACKED and len(alike) >= FEWEST_STACKED:
            members = sorted((own for same in alike.values() for own in same), key=lambda own: own.task[0])
            most, series = CACHE_SIZE // length**2, parts.series(members[:1])
            groups += [Stack(parts, members[at : at + most], series, Dense) for at in range(0, len(members), most)]
            continue
        for members in alike.values():
            solver = choose(series := parts.series(members), parts.solving.name, parts.solving.exact)
            most = int(np.clip(MAX_GROUP_NUMBERS // length ** (2 if parts.own_kernels else 1), 1, MAX_GROUP_TASKS))
            groups += [Group(parts, members[at : at + most], series, solver) for at in range(0, len(members), most)]
    return groups
