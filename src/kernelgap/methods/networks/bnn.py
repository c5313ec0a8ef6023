"""A Bayesian neural network, by Hamiltonian Monte Carlo."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from kernelgap.data import Training
from kernelgap.errors import DataError, SettingError
from kernelgap.inference.diagnostics import mixing, note_on_mixing
from kernelgap.methods.networks.base import MOST_WIDTH, FittedNetwork, Network, Number, Standard
from kernelgap.methods.networks.bnn_model import Model, Output
from kernelgap.methods.networks.bnn_sampler import Sampler
from kernelgap.methods.networks.layers import Activation, Layers, check_activation
from kernelgap.observations import Array
from kernelgap.runtime.estimate import Estimate
from kernelgap.runtime.progress import progress

CHAINS, KEPT, PROBES = 4, 48, 16
MOST_ROWS = 20_000
MIXED_R_HAT = 1.1


@dataclass(frozen=True)
class BNN(Network):
    """Every weight and bias has a normal prior. The scales of the inputs, the output and the noise are sampled too.

    The output layer is integrated out exactly, so the chains move only through the layers below it.

    Args:
        depth: Hidden layers.
        noise_std: In units of y. None infers it.
        width: Units in each layer.
        activation: "relu", "tanh", "gelu" or "silu".
        lengthscale: What every input is divided by, in its own units. None infers one for each.
        variance: Of the output's weights together, in squared units of y. None infers it.
        iterations: Of each of four chains. The first third tune the sampler.

    >>> sorted(kg.fit(data, BNN(depth=1, width=10, iterations=16)).diagnostics)
    ['acceptance', 'ess', 'r_hat', 'rmse_train']
    """

    width: int = 100
    activation: Activation = "relu"
    lengthscale: float | None = None
    variance: float | None = None
    iterations: int = 300

    def __post_init__(self) -> None:
        super().__post_init__()
        self._within(width=(1, MOST_WIDTH), iterations=(16, 10**6))
        check_activation(self.activation)
        for name in ("lengthscale", "variance"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, Number) and 0 < value < np.inf):
                raise SettingError(f"{name} must be a positive number, not {value}")

    def check(self, training: Training) -> None:
        if len(training.rows) > MOST_ROWS:
            raise DataError(f"bnn takes at most {MOST_ROWS:,} training rows, not {len(training.rows):,}. Use ensemble")
        super().check(training)

    def numbers(self, data: Standard) -> float:
        activations = CHAINS * len(data.x) * self.width * (4 * self.depth + 8)
        return 3 * KEPT * self.model(data).size + KEPT * self.width * min(len(data.x), self.width) + activations

    def estimate(self, training: Training) -> Estimate:
        rows = len(training.rows)
        products = CHAINS * rows * self.width * (20 + (self.depth - 1) * self.width + min(rows, self.width))
        leapfrogs, redraws = Sampler.effort(rows, self.width)
        likelihoods = self.iterations * (2.5 * leapfrogs + redraws + 10)
        return Estimate(likelihoods * (2e-4 + 5e-5 * self.depth + 1.3e-10 * products), ("fewer method.iterations",))

    def model(self, data: Standard) -> Model:
        layers = Layers(data.x.shape[1], self.depth, self.width, self.activation)
        return Model(data, layers, self.lengthscale, self.variance)

    def train(self, data: Standard, rng: np.random.Generator) -> tuple[dict[str, Array], dict[str, float]]:
        sampler = Sampler(model := self.model(data), rng)
        z = torch.tensor(rng.standard_normal((CHAINS, model.size)))
        z[:, : model.scales] *= 0.3
        # Chains are judged by what they predict between the rows, since many sets of weights give one function.
        probes = data.x[rng.integers(len(data.x), size=(2, PROBES))].mean(0)
        warm_up, kept, watched, accepted = self.iterations // 3, [], [], []
        keep = set(np.linspace(warm_up, self.iterations - 1, KEPT // CHAINS).astype(int))
        with progress("Sampling", self.iterations) as advance, torch.no_grad():
            for iteration in range(self.iterations):
                z = sampler.move(z, adapt=iteration < warm_up)
                if iteration >= warm_up:
                    means, variances = Output(model, z).moments(probes)
                    watched.append(torch.cat([model.log_likelihood(z)[:, None], means, variances], 1))
                    accepted.append(sampler.hamiltonian.acceptance)
                if iteration in keep:
                    kept.append(z)
                advance()
        r_hat, ess = mixing(torch.stack(watched).numpy())
        samples = torch.cat(kept).float()  # which halves the file
        state = {"samples": samples.numpy(), "noise": model.noise(samples.double())[:, 0].numpy()}
        return state, {"r_hat": r_hat.max(), "ess": ess.min(), "acceptance": float(np.mean(accepted))}

    def restore(self, training: Training, seed: int, state: dict[str, Array]) -> FittedBNN:
        return FittedBNN(self, training, seed, state)


class FittedBNN(FittedNetwork):
    method: BNN

    @cached_property
    def _outputs(self) -> list[Output]:
        """One for each sample, which bounds the memory."""
        model = self.method.model(self.data)
        return [Output(model, z) for z in torch.tensor(self.state()["samples"]).double().split(1)]

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        means, variances = zip(*(output.moments(x) for output in self._outputs), strict=True)
        return torch.cat(means), torch.cat(variances)

    def functions(self, x: Tensor, components: Array, rng: np.random.Generator) -> Tensor:
        draws = x.new_empty(len(components), len(x))
        for component in np.unique(components):
            mean, root = self._outputs[component].mean_and_root(x)
            normals = torch.tensor(rng.standard_normal((np.sum(components == component), root.shape[-1])))
            draws[components == component] = mean + normals @ root[0].T
        return draws

    def gram(self, x: Tensor) -> Tensor:
        hidden = torch.cat([output.model.basis(output.z, x)[0, :, :-1] for output in self._outputs], 1)
        return hidden @ hidden.T / len(self._outputs)

    def judge(self) -> None:
        super().judge()
        if self.diagnostics["r_hat"] > MIXED_R_HAT:
            self.notes += (note_on_mixing(self.diagnostics, "method.iterations"),)
