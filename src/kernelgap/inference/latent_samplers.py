"""Samplers for a vector with a standard normal prior. Chains and tasks move independently, in one batch."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

type LogLikelihood = Callable[[Tensor], Tensor]
"""Maps states (chains, tasks, size) to (chains, tasks)."""

LEAPFROGS = 8
TARGET_ACCEPTANCE = 0.75
MAX_SHRINKS = 40


def _like(array: np.ndarray, other: Tensor) -> Tensor:
    return torch.tensor(array, device=other.device)


class Hamiltonian:
    """Split HMC: the prior's motion is an exact rotation, so directions that the data ignore cost no accuracy."""

    def __init__(self, rng: np.random.Generator, leapfrogs: int = LEAPFROGS) -> None:
        self.rng, self.leapfrogs = rng, leapfrogs
        self.step, self.acceptance = torch.tensor(0.1, dtype=torch.float64), 1.0

    def move(self, log_likelihood: LogLikelihood, state: Tensor, adapt: bool) -> Tensor:
        def with_gradient(z: Tensor) -> tuple[Tensor, Tensor]:
            with torch.enable_grad():
                value = log_likelihood(z := z.detach().requires_grad_())
                return value.detach(), torch.autograd.grad(value.sum(), z)[0].nan_to_num(0, 0, 0)

        def energy(value: Tensor, z: Tensor, p: Tensor) -> Tensor:
            return (z.square() + p.square()).sum(-1) / 2 - value

        step = (self.step * _like(self.rng.uniform(0.7, 1.3, state.shape[:-1]), state))[..., None]
        z, p = state, _like(self.rng.standard_normal(state.shape), state)
        value, gradient = with_gradient(z)
        before = energy(value, z, p)
        for _ in range(self.leapfrogs):
            p = p + step / 2 * gradient
            z, p = z * step.cos() + p * step.sin(), p * step.cos() - z * step.sin()
            value, gradient = with_gradient(z)
            p = p + step / 2 * gradient
        chance = (before - energy(value, z, p)).nan_to_num(-math.inf).clamp_max(0).exp()
        self.acceptance = chance.mean().item()
        if adapt:  # beyond a quarter turn, a trajectory starts to come back
            self.step = (self.step * (0.4 * (chance - TARGET_ACCEPTANCE)).exp()).clamp_max(2.0 / self.leapfrogs)
        return torch.where((_like(self.rng.random(chance.shape), state) < chance)[..., None], z, state)


class Elliptical:
    """Elliptical slice sampling (Murray, Adams and MacKay 2010), the FKL poster's choice."""

    acceptance = 1.0

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def move(self, log_likelihood: LogLikelihood, state: Tensor, adapt: bool) -> Tensor:
        shape = state.shape[:-1]
        level = log_likelihood(state) + _like(np.log(self.rng.random(shape)), state)
        direction = _like(self.rng.standard_normal(state.shape), state)
        angle = high = self.rng.uniform(0, 2 * math.pi, shape)
        low, searching, result = high - 2 * math.pi, np.ones(shape, bool), state.clone()
        for _ in range(MAX_SHRINKS):
            turn = _like(angle, state)[..., None]
            proposal = state * turn.cos() + direction * turn.sin()
            found = searching & (log_likelihood(proposal) > level).cpu().numpy()
            result[found] = proposal[found]
            if not (searching := searching & ~found).any():
                break
            low, high = np.where(angle < 0, angle, low), np.where(angle < 0, high, angle)
            angle = self.rng.uniform(low, high)
        return result
