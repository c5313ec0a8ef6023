"""Small parts of the data, on which a fit can be tried cheaply."""

import math

import numpy as np

from kernelgap.models.process import Process
from kernelgap.observations import Array

BLOCKS = 10
ROWS_FOR_A_BLOCK = 500  # of the part of a map that is fitted; a few large blocks would each sway the fit
SHRINKAGE = 10  # roughly, from one pilot to the next smaller
PILOT_TASKS = 100
MOST_LOCAL_INPUTS = 4  # in more, no rows are much nearer than the rest


def _part(x: Array, count: int, pieces: int, rng: np.random.Generator) -> Array:
    """A few blocks of neighbours for the fine structure of sorted inputs, and a scatter for the broad one."""
    edges, length = np.linspace(0, len(x), pieces + 1).astype(int), count // (2 * pieces)
    starts = rng.integers(edges[:-1], edges[1:] - length + 1)
    if x.shape[1] == 1:
        blocks = [np.arange(start, start + length) for start in starts]
    elif x.shape[1] > MOST_LOCAL_INPUTS:
        return np.sort(rng.choice(len(x), count, replace=False))
    else:
        scaled = x / np.where(x.std(0) > 0, x.std(0), 1.0)
        blocks = [np.argpartition(np.square(scaled - scaled[start]).sum(1), length)[:length] for start in starts]
    return np.unique(np.concatenate([*blocks, rng.choice(len(x), count // 2, replace=False)]))


def _smaller(process: Process, rng: np.random.Generator) -> Process | None:
    if (tasks := len(process.counts)) > 2 * PILOT_TASKS:
        return process.only(sorted(rng.choice(tasks, max(PILOT_TASKS, tasks // SHRINKAGE), replace=False).tolist()))
    longest = max(process.groups, key=lambda group: len(group.series.x))
    if process.longest <= 1.5 * (least := longest.kind.pilot_rows(longest.series)):
        return None
    excess = process.longest / least
    most = round(process.longest / excess ** (1 / math.ceil(math.log(excess, 1.5 * SHRINKAGE))))
    return part_of(process, most, rng)


def part_of(process: Process, most: int, rng: np.random.Generator, blocks: int = BLOCKS) -> Process:
    """With at most so many rows of each task."""
    if process.longest <= most:
        return process
    by_task = process.rows.rows_by_task().values()
    kept = [at if len(at) <= most else at[_part(process.rows.x[at], most, blocks, rng)] for at in by_task]
    return process.on(process.rows[np.concatenate(kept)])


def pilots(process: Process, rng: np.random.Generator) -> list[Process]:
    """From the smallest part up to the process itself."""
    smaller = _smaller(process, rng)
    return [process] if smaller is None else [*pilots(smaller, rng), process]


def fitted_part(process: Process, most: int | None) -> Process:
    """The rows that hyperparameters are fitted on. They follow no seed, so a stored fit finds them again."""
    if not most:
        return process
    blocks = BLOCKS if process.scales.dims == 1 else max(BLOCKS, most // ROWS_FOR_A_BLOCK)
    return part_of(process, most, np.random.default_rng(0), blocks)
