"""Benchmarks through the library. Times leave out imports."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from benchmarks import ours, peers
from benchmarks.measure import Measurement, call, row


def agree(a: object, b: object, tolerance: float) -> str:
    difference = np.max(np.abs(np.subtract(a, b) / np.asarray(b)))
    return f"{'agree to' if difference < tolerance else 'DIFFER by'} {difference:.0e}"


def no_worse(mine: float, theirs: list[float]) -> str:
    if not theirs:
        return f"NLML {mine:.4f}; peers stopped"
    return f"NLML {mine:.4f} against {min(theirs):.4f}" + ", WORSE" * (mine > min(theirs) + 1e-4)


def _dense(options: Namespace, sizes: tuple[int, ...]) -> Iterator[str]:
    for rows in sizes:
        for dims in (1, 8):
            mine = call(ours.dense, rows, dims)
            limit = max(60, options.patience * mine.seconds)
            others: dict[str, Measurement] = {}
            for name, peer in (("GPyTorch", peers.gpytorch_lbfgs), ("scikit-learn", peers.scikit_learn)):
                others[name] = call(peer, rows, dims, limit=limit)
                limit = max(10, min(limit, others[name].seconds))  # only the faster peer counts
            best = min(others, key=lambda name: (others[name].seconds, others[name].stopped))
            check = no_worse(mine.answer, [each.answer for each in others.values() if not each.stopped])
            yield row(f"fit and predict, dense, {rows:,} x {dims}", mine, best, others[best], check)


def smoothness(options: Namespace) -> Iterator[str]:
    learned, fixed = call(ours.dense, 2000, 1, None), call(ours.dense, 2000, 1)
    yield row("`matern`, dense, 2,000 x 1", learned, "our `matern52`", fixed, no_worse(learned.answer, [fixed.answer]))


def state_space(options: Namespace) -> Iterator[str]:
    for rows in (10_000, 100_000, 1_000_000):
        check = agree(call(ours.likelihood, rows, 0.5).answer, call(peers.celerite, rows, 0.5).answer, 1e-9)
        yield row(
            f"one Matérn-3/2 likelihood, {rows:,}",
            call(ours.likelihood, rows, 1.5),
            "celerite2",
            call(peers.celerite, rows, 1.5),
            f"Matérn-1/2: {check}",
        )


def bayes(options: Namespace) -> Iterator[str]:
    mine, theirs = call(ours.bayes), call(peers.pyro_nuts)
    each = [replace(side, seconds=100 * side.seconds / side.answer[0]) for side in (mine, theirs)]
    yield row(
        "`bayes`, 100 effective samples",
        each[0],
        "Pyro's NUTS",
        each[1],
        f"mean log lengthscale {mine.answer[1]:.2f} against {theirs.answer[1]:.2f}",
    )
    yield row("`matern` with `bayes`, gap problem, scored", call(ours.scored, "gap", "bayes"))


def deep(options: Namespace) -> Iterator[str]:
    for rows in (40, 500):
        theirs = call(peers.gpytorch_deep, rows)
        mine = call(ours.deep, rows, theirs.answer)
        yield row(f"`deep`, {rows}", mine, "GPyTorch, Adam", theirs, no_worse(mine.answer, [theirs.answer]))


def predict(options: Namespace) -> Iterator[str]:
    for dims in (1, 8):
        mine, theirs = call(ours.predict, dims), call(peers.scikit_learn_predict, dims)
        yield row(
            f"predict 100,000 from 2,000 x {dims}",
            mine,
            "scikit-learn",
            theirs,
            agree(mine.answer, theirs.answer, 1e-6),
        )


def dct(options: Namespace) -> Iterator[str]:
    for rows in (10_000, 100_000):
        yield row(f"`dct`, {rows:,}", call(ours.dct, rows))


def fkl(options: Namespace) -> Iterator[str]:
    for name in ("airline", "co2"):
        yield row(f"`fkl`, {name}, scored", call(ours.scored, name, "fkl"))


def cuda(options: Namespace) -> Iterator[str]:
    if torch.cuda.is_available():
        mine, theirs = call(ours.dense, 10_000, 8, 2.5, "cuda"), call(peers.gpytorch_lbfgs, 10_000, 8, "cuda")
        yield row(
            "fit and predict on a GPU, 10,000 x 8", mine, "GPyTorch", theirs, no_worse(mine.answer, [theirs.answer])
        )


CASES = {
    "dense": lambda options: _dense(options, (40, 500)),
    "dense_large": lambda options: _dense(options, (2000, 5000)),
    **{each.__name__: each for each in (smoothness, state_space, bayes, deep, predict, dct, fkl, cuda)},
}
