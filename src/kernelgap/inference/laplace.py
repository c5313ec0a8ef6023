"""How sure a single setting is, from the likelihood's curvature."""

import numpy as np
import torch
from scipy.special import ndtri

from kernelgap.inference.lbfgs import Loss, evaluate
from kernelgap.inference.optimize import loss_of
from kernelgap.inference.space import Space
from kernelgap.models.distributions import TAIL
from kernelgap.models.posterior import Posterior
from kernelgap.observations import Array
from kernelgap.runtime.resources import threads

STEP = 1e-3
MOST_HYPERPARAMETERS = 60


def curvature(space: Space, loss: Loss, point: Array) -> tuple[Array, Array, float]:
    """The eigenvalues and axes of minus the log density's Hessian, and the density's loss, at a mode."""
    rows, inward = len(space.process.rows), np.where(point + STEP > space.bounds[1], -STEP, STEP)
    losses, gradients = evaluate(loss, space.process, np.vstack([point, point + np.diag(inward)]))
    hessian = rows * (gradients[1:] - gradients[0]) / inward[:, None]
    # On a bound the density falls off with its slope, not its curvature.
    eigenvalues, axes = np.linalg.eigh((hessian + hessian.T) / 2 + np.diag((rows * gradients[0]) ** 2))
    return eigenvalues, axes, losses[0]


def laplace_intervals(posterior: Posterior) -> dict[str, tuple[float, float]]:
    """95% intervals, on the logarithm of a positive hyperparameter. A flat direction reaches the bounds."""
    process, values, z = posterior.process, posterior.values, -ndtri(TAIL)
    declared = process.hyperparameters
    space = Space(
        process, {name: values[name] for name, hyperparameter in declared.items() if hyperparameter.role != "plain"}
    )
    ends = {}
    with threads(process.longest), torch.no_grad():
        if 0 < space.size <= MOST_HYPERPARAMETERS:
            eigenvalues, axes, _ = curvature(space, loss_of(space, process), point := space.point(values))
            width = z * np.sqrt(axes**2 @ (1 / np.maximum(eigenvalues, 1e-6)))
            lower, upper = (space.natural((point + sign * width).clip(*space.bounds)) for sign in (-1, 1))
            ends = {name: (lower[space.names == name], upper[space.names == name]) for name in space.free}
        regression = process.regression({name: values[name] for name in declared})[1]
        if regression.size:
            error = torch.linalg.inv_ex(regression.precision)[0].diagonal(dim1=-2, dim2=-1).sqrt()
            best = regression.solve()[0]
            low, high = (process.parts.mean.values(best + sign * z * error, process.levels) for sign in (-1, 1))
            ends |= {
                name: (low[name][0].median(0)[0].cpu().numpy(), high[name][0].median(0)[0].cpu().numpy())
                for name in low
            }
    estimates = {name: sampled[0] for name, sampled in posterior.samples().items()}
    return {
        entry: (float(min(a, estimates[entry])), float(max(b, estimates[entry])))
        for name, pair in ends.items()
        for entry, a, b in zip(posterior.entries(name), *pair, strict=True)
    }
