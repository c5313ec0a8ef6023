"""Monte Carlo EM: gradient steps on the hyperparameters, in turn with sampling of the latent function."""

import numpy as np
import torch
from torch import Tensor

from kernelgap.errors import KernelgapError
from kernelgap.hyperparameters import Values
from kernelgap.inference.diagnostics import mixing
from kernelgap.inference.latent_samplers import Elliptical, Hamiltonian
from kernelgap.inference.space import Space
from kernelgap.models.posterior import SINGULAR
from kernelgap.models.process import Process
from kernelgap.runtime.progress import progress

CLIMB_STEPS, CLIMB_RATE, RATE = 40, 0.03, 0.1
CHAINS = 4  # on data small enough that four cost little more than one
STRAGGLING = 4.0  # nats
SMALL_FOOTPRINT = 200**2


class Adam:
    """Kingma and Ba's ascent step. torch.optim would import its compiler, which takes longer than a small fit."""

    def __init__(self) -> None:
        self.steps, self.mean, self.square = 0, torch.zeros(()), torch.zeros(())

    def __call__(self, gradient: Tensor) -> Tensor:
        gradient = gradient.nan_to_num(0, 0, 0)
        self.steps += 1
        self.mean, self.square = 0.7 * self.mean + 0.3 * gradient, 0.9 * self.square + 0.1 * gradient**2
        return self.mean / (1 - 0.7**self.steps) / ((self.square / (1 - 0.9**self.steps)).sqrt() + 1e-8)


def _without_stragglers(z: Tensor, heights: Tensor) -> Tensor:
    """A chain can fall into a poorer spectrum while the hyperparameters settle, and seldom climbs out.

    One whose mean log likelihood (chains, tasks) lies well below most others' starts again from the best.
    """
    best = z.gather(0, heights.argmax(0)[None, :, None].expand(1, *z.shape[1:]))
    return torch.where((heights < heights.quantile(0.5, 0) - STRAGGLING)[..., None], best, z)


def monte_carlo_em(
    process: Process, sampler: Hamiltonian | Elliptical, iterations: int, samples: int
) -> tuple[Values, dict[str, float]]:
    """Half the iterations learn the hyperparameters. The rest hold them, and sample."""
    # The spectrum at frequency zero is the level's uncertainty. A free mean would count it twice.
    level = {"mean": process.tensor(process.levels.level)[None, :, None]} if process.mean_is_constant else {}
    space, name = Space(process, level), process.latent or ""
    chains = CHAINS if process.footprint <= SMALL_FOOTPRINT else 1
    u, (low, high) = process.tensor(space.starts[:1]), process.tensor(space.bounds)
    z = process.tensor(process.hyperparameters[name].starts)[None]
    move_u, move_z = Adam(), Adam()

    def log_likelihood(latent: Tensor, point: Tensor | None = None) -> Tensor:
        return process.log_likelihood(space.values(u if point is None else point) | {name: latent}, integrate=True)

    def gradients() -> tuple[Tensor, ...]:
        """By Fisher's identity, the gradient in u at a sample of z estimates that of the marginal likelihood."""
        point, latent = u.clone().requires_grad_(), z.clone().requires_grad_()
        with torch.enable_grad():
            joint = log_likelihood(latent, point).sum() - latent.square().sum() / 2
            height = joint / len(z) + space.log_prior(point).sum()
        return torch.autograd.grad(height, (point, latent))

    kept, recent, heights, accepted, warm_up = [], [], [], [], iterations // 2
    with progress("Monte Carlo EM", CLIMB_STEPS + iterations) as advance:
        for _ in range(CLIMB_STEPS):  # a sampler finds the bulk slowly from the raw periodogram
            by_u, by_z = gradients()
            u = (u + RATE * move_u(by_u) * process.tensor(space.names == "noise_std")).clamp(low, high)
            z = z + CLIMB_RATE * move_z(by_z)
            advance()
        z = z.repeat(chains, 1, 1)
        for iteration in range(iterations):
            z = sampler.move(log_likelihood, z, adapt=iteration < warm_up)
            if chains > 1 and iteration < warm_up:
                recent.append(log_likelihood(z))
                # The copy has the rest of the warm-up to part from its original, or R-hat would flatter them.
                if iteration + 1 in (warm_up // 2, 4 * warm_up // 5):
                    z = _without_stragglers(z, torch.stack(recent[-warm_up // 4 :]).mean(0))
            if iteration < warm_up:
                rate = RATE * min(1, 2 * (1 - iteration / warm_up))
                u = (u + rate * move_u(gradients()[0])).clamp(low, high)
            else:
                kept.append(z)
                heights.append(log_likelihood(z))
                accepted.append(sampler.acceptance)
            advance()
    if not torch.stack(heights).isfinite().all():
        raise KernelgapError(SINGULAR)
    states = torch.stack(kept)
    # Judge by each task's likelihood, and by a spread of the coordinates that carry the spectrum.
    watched = torch.cat(
        [torch.stack(heights), states[..., : z.shape[-1] // 2 : max(1, z.shape[-1] // 16)].flatten(2)], -1
    )
    r_hat, ess = mixing(watched.cpu().numpy())
    diagnostics = {"r_hat": np.quantile(r_hat, 0.9), "ess": np.quantile(ess, 0.1), "acceptance": np.mean(accepted)}
    chosen = np.unique(np.linspace(0, len(kept) * chains - 1, samples).round().astype(int))
    return space.values(u) | {name: states.transpose(0, 1).flatten(0, 1)[chosen]}, diagnostics
