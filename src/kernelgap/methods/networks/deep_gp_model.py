"""A deep GP's layers, and the steps that raise its evidence lower bound."""

from collections.abc import Callable
from typing import Any, Literal

import gpytorch
import numpy as np
import torch
from gpytorch import variational
from gpytorch.distributions import MultivariateNormal
from gpytorch.models import deep_gps
from torch import Tensor

from kernelgap.methods.networks.base import Standard
from kernelgap.observations import Array

LayerKernel = Literal["rbf", "matern12", "matern32", "matern52"]

SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}
RATE, LEAST_NATURAL_RATE, BATCH = 0.03, 0.1, 256
TRAINING_PATHS, SETTLING_STEPS = 4, 48
FIRST_NOISE, FIRST_HIDDEN_VARIANCE, FIRST_HIDDEN_DOUBT = 0.1, 0.1, 0.01


class Layer(deep_gps.DeepGPLayer):
    """`outputs` is None for the last layer."""

    def __init__(self, inducing: Tensor, outputs: int | None, kernel: LayerKernel) -> None:
        (count, inputs), batch = inducing.shape, torch.Size([outputs] if outputs else [])
        kind = variational.CholeskyVariationalDistribution if outputs else variational.NaturalVariationalDistribution
        distribution = kind(count, batch_shape=batch)
        strategy = variational.VariationalStrategy(self, inducing.expand(*batch, -1, -1), distribution)
        strategy.variational_params_initialized.fill_(1)  # GPyTorch would draw them from its global generator
        if outputs:
            distribution.chol_variational_covar.data *= FIRST_HIDDEN_DOUBT
        super().__init__(strategy, inputs, outputs)

        def positive() -> gpytorch.constraints.Positive:
            return gpytorch.constraints.Positive(torch.exp, torch.log)

        shape = {"ard_num_dims": inputs, "batch_shape": batch, "lengthscale_constraint": positive()}
        if kernel == "rbf":
            base = gpytorch.kernels.RBFKernel(**shape)
        else:
            base = gpytorch.kernels.MaternKernel(SMOOTHNESS[kernel], **shape)
        self.covariance = gpytorch.kernels.ScaleKernel(base, outputscale_constraint=positive(), batch_shape=batch)
        self.level = gpytorch.means.ConstantMean(batch_shape=batch)
        base.lengthscale = (0.3 if outputs else 0.7) * inputs**0.5
        self.covariance.outputscale = FIRST_HIDDEN_VARIANCE if outputs else 1.0

    def forward(self, x: Tensor) -> MultivariateNormal:
        return MultivariateNormal(self.level(x), self.covariance(x))

    def drawn(self, x: Tensor, rng: np.random.Generator) -> Tensor:
        """Whole functions (draws, M, outputs), at inputs (draws, M, D). GPyTorch's jitter would make them rough."""
        output = self.variational_strategy(x[:, None])
        variances, axes = torch.linalg.eigh(output.covariance_matrix)
        normals = torch.tensor(rng.standard_normal(variances.shape))
        spread = (variances - self.variational_strategy.jitter_val).clamp_min(0).sqrt() * normals
        return (output.mean + (axes @ spread[..., None])[..., 0]).mT


class Model(deep_gps.DeepGP):
    projection: Tensor  # (D, width): the inputs' principal axes, which the first hidden layer passes on

    def __init__(
        self, data: Standard, depth: int, width: int, kernel: LayerKernel, most_inducing: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        places, inputs = data.x.unique(dim=0), data.x.shape[1]
        inducing = places[rng.permutation(len(places))[:most_inducing]]
        self.width = width
        axes = torch.linalg.eigh(data.x.T @ data.x)[1].flip(1) if self.width < inputs else torch.eye(inputs).double()
        self.register_buffer("projection", axes @ torch.eye(inputs, self.width).double())
        starts = [inducing, *[inducing @ self.projection] * (depth - 1)]
        self.hidden = torch.nn.ModuleList(Layer(start, self.width, kernel) for start in starts[:-1])
        self.last = Layer(starts[-1], None, kernel)
        self.double()

    def normals(self, paths: int, rows: int, rng: np.random.Generator) -> Tensor:
        return torch.tensor(rng.standard_normal((len(self.hidden), paths, rows, self.width)))

    def mapped(self, x: Tensor, step: Callable[[int, Any, Tensor], Tensor]) -> Tensor:
        """The last layer's inputs (paths, M, width). `step` draws what the hidden layer at a place adds."""
        for place, layer in enumerate(self.hidden):
            x = (x if place else x @ self.projection) + step(place, layer, x)
        return x

    def forward(self, x: Tensor, normals: Tensor) -> MultivariateNormal:
        return self.last(self.hidden_rows(x, normals), are_samples=True)

    def hidden_rows(self, x: Tensor, normals: Tensor) -> Tensor:
        """The last layer's inputs, where each hidden layer is drawn row by row with these normals."""

        def step(place: int, layer: Layer, inputs: Tensor) -> Tensor:
            output = layer(inputs, are_samples=True)
            return output.mean + output.variance.sqrt() * normals[place]

        return self.mapped(x[None], step)


class Trainer:
    """The last layer's distribution takes natural gradient steps, and everything else Adam's."""

    def __init__(self, model: Model, data: Standard, iterations: int, rng: np.random.Generator) -> None:
        self.model, self.data, self.rng = model, data, rng
        self.log_noise = torch.tensor(np.log(FIRST_NOISE), requires_grad=True)
        natural = list(model.last.variational_parameters())
        others = [parameter for parameter in model.parameters() if all(parameter is not own for own in natural)]
        self.natural = gpytorch.optim.NGD(natural, len(data.y))
        self.adam = torch.optim.Adam([*others, self.log_noise], RATE, betas=(0.9, 0.99))
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.adam, iterations)

    def _batch(self) -> tuple[Array, Tensor]:
        """Some rows, and their paths through the hidden layers."""
        at = self.rng.choice(len(self.data.y), min(BATCH, len(self.data.y)), replace=False)
        return at, self.model.hidden_rows(self.data.x[at], self.model.normals(TRAINING_PATHS, len(at), self.rng))

    def _descend(self, optimiser: torch.optim.Optimizer, at: Array, hidden: Tensor, easing: float) -> None:
        function = self.model.last(hidden, are_samples=True)
        noise = self.data.known[at] + (self.log_noise.exp() if self.data.noise_std is None else easing)
        misfit = ((self.data.y[at] - function.mean).square() + function.variance) / noise + noise.log()
        loss = misfit.mean() / 2 + self.model.variational_strategy.kl_divergence() / len(self.data.y)
        optimiser.zero_grad()
        loss.backward(inputs=optimiser.param_groups[0]["params"])
        optimiser.step()

    def _refit_last(self, rate: float, at: Array, hidden: Tensor, easing: float = 0.0) -> None:
        """At a rate of 1, the last layer's distribution becomes the best for this batch."""
        self.natural.param_groups[0]["lr"] = rate
        self._descend(self.natural, at, hidden.detach(), easing)

    def step(self, easing: float) -> None:
        """The last layer goes first: against one that lags, the gradients of the rest mostly point back."""
        at, hidden = self._batch()
        self._refit_last(max(len(at) / len(self.data.y), LEAST_NATURAL_RATE), at, hidden, easing)
        self._descend(self.adam, at, hidden, easing)
        self.schedule.step()

    def settle(self) -> None:
        """Fit the last layer to many batches alike, and not mostly to the latest."""
        for count in range(1, SETTLING_STEPS + 1):
            self._refit_last(1 / count, *self._batch())
