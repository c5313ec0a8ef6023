"""Many runs of SciPy's L-BFGS-B in step, so that their likelihoods are evaluated as one batch."""

from collections.abc import Callable

import numpy as np
import torch
from greenlet import getcurrent, greenlet
from scipy.optimize import Bounds, minimize
from torch import Tensor

from kernelgap.models.process import Process
from kernelgap.observations import Array
from kernelgap.runtime.progress import progress

type Loss = Callable[[Tensor], Tensor]
"""Maps points (B, size) to losses (B,), in nats per training row. NaN marks a point that cannot be evaluated."""

LOSS_TOLERANCE = 1e-9
GRADIENT_TOLERANCE = 1e-6
SAME_BASIN = 0.5


def evaluate(loss: Loss, process: Process, points: Array) -> tuple[Array, Array]:
    """Losses and gradients, with infinity where either is not finite."""
    losses, gradients = np.empty(len(points)), np.empty(points.shape)
    for batch in process.batches(len(points)):
        u = process.tensor(points[batch]).requires_grad_()
        with torch.enable_grad():
            total = (value := loss(u)).sum()
        losses[batch] = value.detach().cpu().numpy()
        gradients[batch] = torch.autograd.grad(total, u)[0].cpu().numpy()
    usable = np.isfinite(losses) & np.isfinite(gradients).all(1)
    return np.where(usable, losses, np.inf), np.where(usable[:, None], gradients, 0)


def minimise(
    loss: Loss,
    process: Process,
    starts: Array,
    bounds: Array,
    iterations: int,
    units: Array | None = None,
    tolerance: float = LOSS_TOLERANCE,
) -> tuple[Array, Array]:
    """The best point and loss of each start, which may have its own `units` to step in.

    `bounds` is (2, size), or (2, starts, size) for separate problems.
    """
    unit = np.ones_like(starts) if units is None else units
    low, high = (np.broadcast_to(end, starts.shape) for end in bounds)
    best = starts.clip(low, high)
    first, first_gradients = evaluate(loss, process, best)
    least, scheduler = first.copy(), getcurrent()

    def descend(run: int) -> None:
        # The first step is as long as the gradient, which from a poor start would land on the bounds.
        scale, start = max(1.0, np.abs(first_gradients[run] * unit[run]).max()), best[run] / unit[run]

        def scaled(steps: Array) -> tuple[float, Array]:
            u = (steps * unit[run]).clip(low[run], high[run])
            value, gradient = (
                (first[run], first_gradients[run]) if np.array_equal(steps, start) else scheduler.switch(u)
            )
            if value < least[run]:
                best[run], least[run] = u, value
            # L-BFGS-B backs off from a finite rise, but gives up at infinity.
            return (value if np.isfinite(value) else least[run] + 1) / scale, gradient * unit[run] / scale

        limits = Bounds(low[run] / unit[run], high[run] / unit[run])
        options = {
            "maxiter": iterations,
            "maxfun": 2 * iterations,
            "ftol": tolerance / scale,
            "gtol": GRADIENT_TOLERANCE / scale,
            "maxcor": 20,
        }
        minimize(scaled, start, jac=True, method="L-BFGS-B", bounds=limits, options=options)

    def overtaken(run: int) -> bool:
        """A run that comes this near a better one is in its basin, and would only repeat its work."""
        apart = np.abs(best[least < least[run]] - best[run]) / unit[run]
        return bounds.ndim == 2 and bool((apart.max(1) < SAME_BASIN).any())

    runs = {run: greenlet(descend) for run in np.flatnonzero(np.isfinite(first)).tolist() if iterations}
    asked = {run: descent.switch(run) for run, descent in runs.items()}
    with progress("Optimising", None) as advance:
        while asked := {run: u for run, u in asked.items() if not runs[run].dead and not overtaken(run)}:
            answers = zip(*evaluate(loss, process, np.array(list(asked.values()))), strict=True)
            asked = {run: runs[run].switch(answer) for run, answer in zip(asked, answers, strict=True)}
            advance()
    return best, least
