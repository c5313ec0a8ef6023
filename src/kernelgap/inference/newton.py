"""Curvature, and the few quasi-Newton steps that it allows near an optimum."""

import numpy as np
from scipy.optimize import BFGS

from kernelgap.inference.lbfgs import Loss, evaluate, minimise
from kernelgap.models.process import Process
from kernelgap.observations import Array
from kernelgap.runtime.progress import progress

STEP = 1e-3
LONGEST_STEP = 2.0
FLATTEST = 1e-5  # the least curvature that is believed
LEFT_OVER = 0.001  # the nats, over all rows, that further steps would still gain


def hessian(
    loss: Loss, process: Process, point: Array, bounds: Array, units: Array | float = 1.0
) -> tuple[Array, Array, float]:
    """By differences of gradients. Then the gradient and the loss at the point."""
    inward = np.where(point + STEP * units > bounds[1], -STEP, STEP) * units
    losses, gradients = evaluate(loss, process, np.vstack([point, point + np.diag(inward)]))
    matrix = (gradients[1:] - gradients[0]) / inward[:, None]
    return (matrix + matrix.T) / 2, gradients[0], losses[0]


def polish(
    loss: Loss, process: Process, point: Array, curvature: Array, bounds: Array, iterations: int, units: Array
) -> tuple[Array, float]:
    """BFGS within the bounds, from a pilot's curvature. L-BFGS-B cannot be told one, but takes over if this stalls."""

    def at(point: Array) -> tuple[float, Array]:
        losses, gradients = evaluate(loss, process, point[None])
        return losses[0], gradients[0] * units

    eigenvalues, axes = np.linalg.eigh(curvature * np.outer(units, units))
    matrix = (axes * np.abs(eigenvalues).clip(FLATTEST)) @ axes.T
    estimate, (value, gradient) = BFGS("damp_update", init_scale=(matrix + matrix.T) / 2), at(point)
    estimate.initialize(len(point), "hess")
    with progress("Optimising", None) as advance:
        for _ in range(iterations if np.isfinite(value) else 0):
            free = np.where(gradient > 0, point > bounds[0], point < bounds[1])
            step = np.zeros(len(point))
            step[free] = -np.linalg.solve(matrix[np.ix_(free, free)], gradient[free])
            if -gradient @ step / 2 < LEFT_OVER / len(process.rows):
                break
            step /= max(1.0, np.abs(step).max() / LONGEST_STEP)
            for share in (1, 0.3, 0.1, 0.01):
                trial = (point + share * step * units).clip(*bounds)
                if (found := at(trial))[0] < value:
                    break
            else:
                points, losses = minimise(loss, process, point[None], bounds, iterations, units[None])
                return points[0], losses[0]
            estimate.update((trial - point) / units, found[1] - gradient)
            point, (value, gradient), matrix = trial, found, estimate.get_matrix()
            advance()
    return point, value
