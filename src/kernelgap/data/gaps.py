"""Folds of many gaps each, which are as long as the record's own and spread over all of it."""

import numpy as np

from kernelgap.data.folds import regions
from kernelgap.data.steps import Step
from kernelgap.observations import Array

PARTS = 10  # a fold holds out at most one in so many values, so that its fit is like that of the whole
LENGTHS = (1.0, 0.625, 0.375, 0.125)  # the shares of the missing values that lie in gaps no longer than those tested
MOST_OF_A_LENGTH = 40
FEWEST_PARTS, MOST_BLOCKS, FEWEST_PLACES_IN_A_BLOCK = 8, 4, 12


def own_gaps(values: Array, dates: bool) -> tuple[Array, float]:
    """How many rows each of the record's gaps lacks, and the rows' spacing. `values` are its distinct inputs."""
    if step := Step.usual([values], dates):
        lacking = step.holes(values)[1]
        return lacking[lacking > 0], step.size
    spacing = float(np.median(apart := np.diff(values)))
    # Rows that fall at random leave stretches of up to about log2(N) median spacings.
    return np.round(apart[apart > 2 * np.log2(len(values)) * spacing] / spacing) - 1, spacing


def _lengths(wanted: Array, room: int) -> Array:
    """Of one fold's gaps: one like the longest, then the others, each length with its share of the room."""
    lengths: list[int] = []
    for place, length in enumerate(
        np.minimum(np.quantile(wanted, LENGTHS, weights=wanted, method="inverted_cdf"), room)
    ):
        left = room - sum(lengths)
        share = left / (len(LENGTHS) - place)
        count = np.clip(share // length, 1, MOST_OF_A_LENGTH) if length <= left else 0
        lengths += [int(length)] * int(count)
    return np.array(lengths)


def in_gaps(along: Array, dates: bool, length: int | None, fold: int, folds: int) -> Array:
    """Which rows of a series this fold holds out. `length` replaces those of the record's own gaps.

    The folds take turns along the record, so their gaps are disjoint. A series that is too short keeps all its rows.
    """
    values, position = np.unique(along, return_inverse=True)
    held, room = np.zeros(len(values), bool), max(len(values) // max(PARTS, folds + 2), length or 1)
    if folds * room + 2 > len(values):
        return held[position]
    wanted, spacing = (np.array([length]), np.inf) if length else own_gaps(values, dates)
    if not len(wanted):
        wanted, spacing = np.array([round(2 * len(values) ** 0.5)]), np.inf
    rng = np.random.default_rng(0)  # a fold is the same under every seed
    lengths = rng.permuted(np.tile(_lengths(wanted, room), (folds, 1)), axis=1).T.ravel()
    spare = len(values) - 2 - lengths.sum()  # the first and last values always train
    # Even steps between gaps could keep them all to one phase of a cycle.
    before = (np.arange(len(lengths)) + rng.random(len(lengths))) * spare / len(lengths)
    starts = 1 + before.astype(int) + lengths.cumsum() - lengths
    for start, size in zip(starts[fold::folds], lengths[fold::folds], strict=True):
        held[start : start + size] = values[start : start + size] - values[start] < (size - 0.5) * spacing
    return held[position]


def in_blocks(points: Array, size: int | None, fold: int, folds: int) -> Array:
    """The same for several inputs: a few compact regions, far apart, each of about `size` distinct places."""
    places, parts = len(np.unique(points, axis=0)), max(folds, FEWEST_PARTS)
    if places <= parts or folds * (size or 0) > places:
        return np.zeros(len(points), bool)
    if size:
        parts = min(parts, places // size)
        blocks = places // parts // size
    else:
        blocks = int(np.clip(places // parts // FEWEST_PLACES_IN_A_BLOCK, 1, MOST_BLOCKS))
    return regions(points, parts * blocks) % parts == fold * parts // folds
