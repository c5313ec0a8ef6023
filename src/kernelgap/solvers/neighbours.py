"""Which rows each row is conditioned on. A set is a row of indices, padded with -1."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from kernelgap.observations import Array

ROWS_AT_ONCE = 20_000
THINNING = 4  # from one scale of the training rows to the next coarser


def _first(candidates: Array, usable: Array, count: int) -> Array:
    """Each row's first usable candidates."""
    places = np.argsort(~usable, axis=1, kind="stable")[:, :count]
    chosen = np.take_along_axis(np.where(usable, candidates, -1), places, 1)
    return np.pad(chosen, ((0, 0), (0, count - chosen.shape[1])), constant_values=-1).astype(np.int32)


def _first_distinct(candidates: Array, count: int) -> Array:
    order = np.argsort(candidates, axis=1, kind="stable")
    new = np.empty(candidates.shape, bool)
    np.put_along_axis(new, order, np.diff(np.take_along_axis(candidates, order, 1), prepend=-1) > 0, 1)
    return _first(candidates, new, count)


def _in_turn(lists: list[Array]) -> Array:
    """The nearest of each list, then the second nearest of each, and so on."""
    return np.stack(lists, -1).reshape(len(lists[0]), -1)


def _tree(points: Array) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False, compact_nodes=False)


def _nearest(tree: Any, points: Array, count: int) -> Array:
    """Padded with the tree's size. In many dimensions an exact search would visit most of the tree."""
    slack = 0.0 if tree.m <= 4 else 1.0
    return tree.query(points, count, eps=slack, workers=torch.get_num_threads())[1].reshape(len(points), count)


class Neighbours:
    """Rows in a shuffled order, in which the early ones are spread out and carry the long-range dependence.

    A row's place follows from its own inputs, so added rows change the sets only near them.
    `spaces` holds the rows' coordinates for each term of the kernel, and the terms share the neighbours out.
    """

    def __init__(self, x: Array, spaces: list[Array], count: int) -> None:
        table = pd.DataFrame(x)
        table["repeat"] = table.groupby(list(table.columns), sort=False).cumcount()
        self.order = np.argsort(pd.util.hash_pandas_object(table, index=False).to_numpy(), kind="stable")
        self.spaces, self.count = [space[self.order] for space in spaces], min(count, len(x))

    def _as_rows(self, places: Array) -> Array:
        return np.where(places < 0, -1, self.order[places])

    def earlier(self) -> Array:
        """(N, count): each row's nearest among those before it."""
        sets, stop = np.empty((len(self.order), self.count), np.int32), len(self.order)
        while stop:
            # Most rows of the tree are before each of its last ones, so twice the count nearly always has enough.
            start = int(0.7 * stop) if stop > 2 * self.count else 0
            trees = [_tree(space[:stop]) for space in self.spaces]
            # In the rows' own order, one query follows much the same path as the last.
            late = start + np.argsort(self.order[start:stop])
            for places in np.array_split(late, 1 + len(late) // ROWS_AT_ONCE):
                lists = [_nearest(tree, tree.data[places], 2 * self.count) for tree in trees]
                lists = [_first(found, found < places[:, None], self.count) for found in lists]
                chosen = lists[0] if len(lists) == 1 else _first_distinct(_in_turn(lists), self.count)
                sets[self.order[places]] = self._as_rows(chosen)
            stop = start
        return sets

    @cached_property
    def _scales(self) -> list[list[Any]]:
        """Trees of all the rows, then of ever fewer."""
        sizes = [len(self.order)]
        while sizes[-1] > THINNING * self.count // 2:
            sizes.append(sizes[-1] // THINNING + 1)
        return [[_tree(space[:size]) for space in self.spaces] for size in sizes]

    def around(self, spaces: list[Array]) -> Array:
        """(M, 2 count) for new rows. Half are the nearest; the rest are of coarser scales, and surround a hole."""

        def ranked(scales: list[list[Any]], count: int) -> Array:
            pairs = [(tree, points) for trees in scales for tree, points in zip(trees, spaces, strict=True)]
            lists = [(_nearest(tree, points, count), tree.n) for tree, points in pairs]
            return _in_turn([np.where(found < size, found, -1) for found, size in lists])

        finest, *coarser = self._scales
        near = ranked([finest], self.count if coarser else 2 * self.count)
        if coarser:
            near = np.hstack([_first_distinct(near, self.count), ranked(coarser, max(1, self.count // 2))])
        return self._as_rows(_first_distinct(near, min(2 * self.count, len(self.order))))
