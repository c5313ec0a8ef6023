"""Hamiltonian Monte Carlo on a network's weights, with Metropolis moves for what it does badly."""

import numpy as np
import torch
from torch import Tensor

from kernelgap.inference.latent_samplers import Hamiltonian
from kernelgap.methods.networks.bnn_model import LENGTHSCALE_SPREAD, Model

SCALE_MOVES, REDRAWN_ACCEPTANCE = 12, 0.3


class Sampler:
    """Trajectories carry a unit's kink slowly past the rows. Drawing a few units anew from the prior jumps it there.

    That works while there are units to spare. With more rows than units, the trajectories get the time instead.
    """

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self.model, self.rng, layers = model, rng, model.layers
        leapfrogs, self.redraws = self.effort(len(model.data.y), layers.width)
        self.hamiltonian = Hamiltonian(rng, leapfrogs)
        self.redrawn = np.full(layers.depth, 4.0)  # how many of each layer's units a move draws anew
        # A layer is a row of weights for each of its inputs, then a row of biases, so a unit's are a column.
        ends = np.cumsum(layers.sizes)[1::2]
        by_layer = np.split(np.arange(model.scales, model.size), ends[:-1])
        self.units = [places.reshape(-1, layers.width).T for places in by_layer]

    @staticmethod
    def effort(rows: int, width: int) -> tuple[int, int]:
        """An iteration's leapfrog steps, and its redrawings."""
        return (4, 32) if rows <= width else (20, 4)

    def _with_new_units(self, z: Tensor, layer: int) -> Tensor:
        chosen = self.rng.random((len(z), self.model.layers.width)).argsort()[:, : round(self.redrawn[layer])]
        places = self.units[layer][chosen].reshape(len(z), -1)
        return z.scatter(1, torch.tensor(places), torch.tensor(self.rng.standard_normal(places.shape)))

    def _with_turned_scales(self, z: Tensor) -> Tensor:
        """About two of them turn towards a draw from the prior, by an angle of any size."""
        shape = len(z), self.model.scales
        angle = len(self.model.data.y) ** self.rng.uniform(-0.8, 0, (len(z), 1)) * (
            self.rng.random(shape) < 2 / shape[1]
        )
        scales = z[:, : shape[1]].numpy() * np.cos(angle) + self.rng.standard_normal(shape) * np.sin(angle)
        return torch.cat([torch.tensor(scales), z[:, shape[1] :]], 1)

    def _stretched(self, z: Tensor) -> Tensor:
        """Each lengthscale and its input's weights grow together. The function stays, so the prior alone decides."""
        model, width = self.model, self.model.layers.width
        z = z.clone()
        scales, weights = (
            z[:, 2 : model.scales],
            z[:, model.scales :][:, : model.layers.sizes[0]].unflatten(1, (-1, width)),
        )
        logs = torch.tensor(self.rng.normal(0, 1.7 / width**0.5, scales.shape))
        shift = logs / LENGTHSCALE_SPREAD
        gain = width * logs - (2 * logs).expm1() * weights.square().sum(-1) / 2 - shift * (scales + shift / 2)
        accepted = torch.tensor(np.log(self.rng.random(scales.shape))) < gain
        scales += shift * accepted
        weights *= (logs * accepted).exp()[..., None]
        return z

    def move(self, z: Tensor, adapt: bool) -> Tensor:
        """New units and turned scales leave the prior as it is, so the likelihood alone decides on them."""
        model, scales = self.model, z[:, : self.model.scales]
        weights = self.hamiltonian.move(
            lambda weights: model.log_likelihood(torch.cat([scales, weights], 1)), z[:, model.scales :], adapt
        )
        height = model.log_likelihood(z := torch.cat([scales, weights], 1))
        for layer in [*np.arange(self.redraws) % model.layers.depth, *[None] * SCALE_MOVES]:
            proposal = self._with_turned_scales(z) if layer is None else self._with_new_units(z, layer)
            proposed = model.log_likelihood(proposal)
            accepted = torch.tensor(np.log(self.rng.random(len(z)))) < proposed - height
            z, height = torch.where(accepted[:, None], proposal, z), torch.where(accepted, proposed, height)
            if layer == 0 and model.lengthscale is None:
                z = self._stretched(z)
            if adapt and layer is not None:
                change = np.exp(0.1 * (accepted.double().mean().item() - REDRAWN_ACCEPTANCE))
                self.redrawn[layer] = np.clip(change * self.redrawn[layer], 1, model.layers.width)
        return z
