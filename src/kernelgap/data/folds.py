"""Folds of whole regions, groups or rows. Each function numbers every row's part from 0."""

import numpy as np

from kernelgap.observations import Array


def regions(points: Array, count: int) -> Array:
    """Compact, with about as many distinct places each: the widest direction is halved, again and again."""
    places, of_row = np.unique(points, axis=0, return_inverse=True)
    part = np.zeros(len(places), int)

    def divide(members: Array, first: int, parts: int) -> None:
        part[members] = first
        if parts > 1 and len(members) > 1:
            along = places[members, places[members].std(0).argmax()]
            before, after = np.split(members[np.argsort(along, kind="stable")], [len(members) * (parts // 2) // parts])
            divide(before, first, parts // 2)
            divide(after, first + parts // 2, parts - parts // 2)

    divide(np.arange(len(places)), 0, count)
    return part[of_row]


def from_the_middle(points: Array) -> Array:
    """Each distinct place is a part, in order of its distance from their median."""
    places, of_row = np.unique(points, axis=0, return_inverse=True)
    return np.argsort(np.argsort(np.square(places - np.median(places, 0)).sum(1), kind="stable"))[of_row]


def shuffled(values: Array, rng: np.random.Generator) -> Array:
    """Each distinct value is a part, in a random order."""
    distinct, of_row = np.unique(values, return_inverse=True)
    return rng.permutation(len(distinct))[of_row]
