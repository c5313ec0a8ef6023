"""A deep ensemble (Lakshminarayanan, Pritzel and Blundell 2017)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kernelgap.data import Training
from kernelgap.methods.networks.base import MOST_CHECKED_ROWS, MOST_WIDTH, FittedNetwork, Network, Standard
from kernelgap.methods.networks.layers import Activation, Layers, check_activation
from kernelgap.observations import Array
from kernelgap.runtime.estimate import Estimate
from kernelgap.runtime.progress import progress

RATE, BATCH, STEPS_BETWEEN_CHECKS = 0.3, 128, 20


@dataclass(frozen=True)
class Ensemble(Network):
    """Networks that are trained apart by Adam, from random weights. Their spread is the function's uncertainty.

    Where the noise is known, each member sees every row, and is kept as it was when its error came nearest to that
    noise. Otherwise each leaves some rows out, is kept where it predicted them best, and their error is the noise.

    Args:
        depth: Hidden layers.
        noise_std: In units of y. None infers it.
        width: Units in each layer.
        activation: "relu", "tanh", "gelu" or "silu".
        members: How many networks.
        iterations: Steps of Adam.

    >>> kg.fit(data, Ensemble(iterations=100)).draw([70.0], 3).shape
    (1, 3)
    """

    width: int = 50
    activation: Activation = "relu"
    members: int = 10
    iterations: int = 3000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._within(width=(1, MOST_WIDTH), members=(2, 100), iterations=(1, 10**7))
        check_activation(self.activation)

    def _size(self, inputs: int) -> int:
        return sum(Layers(inputs, self.depth, self.width, self.activation).sizes) + self.width + 1

    def numbers(self, data: Standard) -> float:
        return self.members * (8 * self._size(data.x.shape[1]) + 4 * MOST_CHECKED_ROWS * self.width)

    def estimate(self, training: Training) -> Estimate:
        products = self.members * min(len(training.rows), BATCH) * self.width * (20 + (self.depth - 1) * self.width)
        return Estimate(self.iterations * (3e-4 + 1e-4 * self.depth + 3e-10 * products), ("fewer method.iterations",))

    def hidden(self, weights: Tensor, x: Tensor) -> Tensor:
        layers = Layers(x.shape[1], self.depth, self.width, self.activation)
        return layers.features(weights[:, : -self.width - 1], x / x.shape[1] ** 0.5)

    def outputs(self, weights: Tensor, x: Tensor) -> Tensor:
        """(B, M). A member's last weights are those of its output, then that one's bias."""
        return (self.hidden(weights, x) @ weights[:, -self.width - 1 : -1, None])[..., 0] + weights[:, -1:]

    def train(self, data: Standard, rng: np.random.Generator) -> tuple[dict[str, Array], dict[str, float]]:
        rows, infers_noise = len(data.y), self.noise_std is None
        weights = torch.tensor(rng.standard_normal((self.members, self._size(data.x.shape[1]))), requires_grad=True)
        parts, checked = min(self.members, rows), rng.permutation(rows)[:MOST_CHECKED_ROWS]
        left_out = torch.tensor(rng.permutation(rows) % parts == np.arange(self.members)[:, None] % parts)
        trust = 1 / (data.known + data.known.mean()) * ~left_out if infers_noise else 1 / data.known[None]
        trust = trust / (trust.mean() + 1e-300)
        optimiser = torch.optim.Adam([weights], RATE / self.depth, betas=(0.9, 0.99))
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, self.iterations)
        best, least = weights.detach().clone(), torch.full((self.members,), torch.inf, dtype=torch.float64)

        def squares(weights: Tensor, at: Array | slice) -> Tensor:
            return (self.outputs(weights, data.x[at]) - data.y[at]).square()

        with progress("Training", self.iterations) as advance:
            for step in range(self.iterations, 0, -1):
                batch = rng.integers(rows, size=BATCH) if rows > BATCH else slice(None)
                optimiser.zero_grad()
                (trust[:, batch] * squares(weights, batch)).mean(1).sum().backward()
                optimiser.step()
                schedule.step()
                if step % STEPS_BETWEEN_CHECKS == 1:
                    errors = squares(weights.detach(), checked)
                    if infers_noise:
                        miss = (errors * left_out[:, checked]).sum(1)
                    else:
                        miss = (errors / data.known[checked]).mean(1).log().abs()
                    best[miss < least], least = weights.detach()[miss < least], torch.minimum(miss, least)
                advance()
        excess = (squares(best, checked) - data.known[checked])[left_out[:, checked]].mean().clamp_min(0)
        return {"weights": best.numpy(), "noise": np.array([excess.item() if infers_noise else 0.0])}, {}

    def restore(self, training: Training, seed: int, state: dict[str, Array]) -> FittedEnsemble:
        return FittedEnsemble(self, training, seed, state)


class FittedEnsemble(FittedNetwork):
    """As in the paper, a row's distribution is one normal with the members' mean and variance."""

    method: Ensemble

    def _outputs(self, x: Tensor) -> Tensor:
        weights = torch.tensor(self.state()["weights"])
        return torch.cat([self.method.outputs(weights, block) for block in x.split(self.rows_at_once)], 1)

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        variance, mean = torch.var_mean(self._outputs(x), 0, keepdim=True)
        return mean, variance

    def functions(self, x: Tensor, components: Array, rng: np.random.Generator) -> Tensor:
        outputs = self._outputs(x)
        mixing = torch.tensor(rng.standard_normal((len(components), len(outputs)))) / (len(outputs) - 1) ** 0.5
        return outputs.mean(0) + mixing @ (outputs - outputs.mean(0))

    def gram(self, x: Tensor) -> Tensor:
        hidden = self.method.hidden(torch.tensor(self.state()["weights"]), x)
        return (hidden @ hidden.mT).mean(0)
