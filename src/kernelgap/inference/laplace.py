"""How sure a single setting is, from the likelihood's curvature."""

import numpy as np
import torch
from scipy.special import ndtri

from kernelgap.inference.lbfgs import Loss
from kernelgap.inference.modes import loss_of
from kernelgap.inference.newton import hessian
from kernelgap.inference.pilot import fitted_part
from kernelgap.inference.space import Space
from kernelgap.models.distributions import TAIL
from kernelgap.models.posterior import Posterior
from kernelgap.observations import Array

MOST_HYPERPARAMETERS = 60


def curvature(space: Space, loss: Loss, point: Array) -> tuple[Array, Array, float]:
    """The eigenvalues and axes of minus the log density's Hessian, and the density's loss, at a mode."""
    rows = len(space.process.rows)
    matrix, gradient, value = hessian(loss, space.process, point, space.bounds, space.finest(point[None])[0])
    # On a bound the density falls off with its slope, not its curvature.
    eigenvalues, axes = np.linalg.eigh(rows * matrix + np.diag((rows * gradient) ** 2))
    return eigenvalues, axes, value


def laplace_intervals(posterior: Posterior) -> dict[str, tuple[float, float]]:
    """95% intervals, on the logarithm of a positive hyperparameter. A flat direction reaches the bounds."""
    process, values, z = posterior.process, posterior.values, -ndtri(TAIL)
    declared = process.hyperparameters
    part = fitted_part(process, posterior.fitted_rows)  # the other rows have not narrowed the estimates
    space = Space(
        part, {name: values[name] for name, hyperparameter in declared.items() if hyperparameter.role != "plain"}
    )
    ends = {}
    with process.threads(), torch.no_grad():
        if 0 < space.size <= MOST_HYPERPARAMETERS:
            eigenvalues, axes, _ = curvature(space, loss_of(space, part), point := space.point(values))
            width = z * np.sqrt(axes**2 @ (1 / np.maximum(eigenvalues, 1e-6 / space.broadest.max() ** 2)))
            lower, upper = (space.natural((point + sign * width).clip(*space.bounds)) for sign in (-1, 1))
            ends = {name: (lower[space.names == name], upper[space.names == name]) for name in space.free}
        regression = process.regression(posterior.declared)[1]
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
