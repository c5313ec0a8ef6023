"""A deep GP on GPyTorch, by doubly stochastic variational inference (Salimbeni and Deisenroth 2017)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import gpytorch
import numpy as np
import torch
from gpytorch import variational
from gpytorch.distributions import MultivariateNormal
from gpytorch.models import deep_gps
from torch import Tensor

from kernelgap.data import Training
from kernelgap.errors import KernelgapError, SettingError, choices
from kernelgap.methods.base import section
from kernelgap.methods.networks.base import FittedNetwork, Network, Standard
from kernelgap.observations import Array
from kernelgap.runtime.estimate import Estimate
from kernelgap.runtime.progress import progress

LayerKernel: TypeAlias = Literal["rbf", "matern12", "matern32", "matern52"]

RATE, NATURAL_RATE, BATCH = 0.03, 0.3, 256
TRAINING_PATHS, PATHS = 4, 64
MOST_INFERRED_WIDTH = 5
MOST_JOINT_ROWS = 2000
FIRST_NOISE, FIRST_HIDDEN_VARIANCE, FIRST_HIDDEN_DOUBT = 0.1, 0.1, 0.01


@dataclass(frozen=True)
class DeepGP(Network):
    """GPs in layers. Each hidden layer adds its GP to its input, so a deep one starts as one GP.

    Args:
        depth: Layers of GPs, the last included. With 1 it is a sparse GP.
        noise_std: In units of y. None infers it.
        width: GPs in each hidden layer. None is one for each input, up to 5.
        kernel: Every layer's, in place of an activation: "rbf", "matern12", "matern32" or "matern52".
        inducing: The most inducing points of each layer.
        iterations: Steps of Adam, each with a natural gradient step on the last layer.

    >>> kg.fit(data, DeepGP(iterations=10)).draw([70.0], 3).shape
    (1, 3)
    """

    width: int | None = None
    kernel: LayerKernel = "rbf"
    inducing: int = 64
    iterations: int = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        self._within(width=(1, 64), inducing=(2, 2000), iterations=(1, 10**7))
        if self.kernel not in get_args(LayerKernel):
            raise SettingError(f"kernel={self.kernel} is unknown. {choices(self.kernel, get_args(LayerKernel))}")

    def estimate(self, training: Training) -> Estimate:
        rows, width = len(training.rows), self.width or min(len(training.columns.described), MOST_INFERRED_WIDTH)
        products = (1 + (self.depth - 1) * width) * min(rows, BATCH) * min(rows, self.inducing) ** 2
        return Estimate(self.iterations * (3e-3 * self.depth + 2e-9 * products), ("fewer method.iterations",))

    def train(self, data: Standard, rng: np.random.Generator) -> tuple[dict[str, Array], dict[str, float]]:
        rows, infers_noise = len(data.y), self.noise_std is None
        model, log_noise = _Model(self, data, rng), torch.tensor(np.log(FIRST_NOISE), requires_grad=True)
        natural = list(model.last.variational_parameters())
        others = [parameter for parameter in model.parameters() if all(parameter is not own for own in natural)]
        adam = torch.optim.Adam([*others, log_noise], RATE, betas=(0.9, 0.99))
        optimisers = adam, gpytorch.optim.NGD(natural, rows, NATURAL_RATE)
        schedules = [torch.optim.lr_scheduler.CosineAnnealingLR(each, self.iterations) for each in optimisers]
        with progress("Training", self.iterations) as advance:
            for step in range(self.iterations):
                batch = rng.choice(rows, BATCH, replace=False) if rows > BATCH else slice(None)
                function = model(data.x[batch], model.normals(TRAINING_PATHS, len(data.y[batch]), rng))
                # A small noise at the start would pin the layers to their first guess.
                easing = FIRST_NOISE * 1e-8 ** (2 * step / self.iterations)
                noise = data.known[batch] + (log_noise.exp() if infers_noise else easing)
                misfit = ((data.y[batch] - function.mean).square() + function.variance) / noise + noise.log()
                loss = misfit.mean() / 2 + model.variational_strategy.kl_divergence() / rows
                model.zero_grad()
                adam.zero_grad()
                loss.backward()
                for optimiser, schedule in zip(optimisers, schedules, strict=True):
                    optimiser.step()
                    schedule.step()
                advance()
        paths = PATHS if self.depth > 1 else 1
        state = {f"model/{name}": value.numpy() for name, value in model.state_dict().items()}
        noise_variance = np.full(paths, log_noise.exp().item() * infers_noise)
        return state | {"paths": model.normals(paths, 1, rng).numpy(), "noise": noise_variance}, {}

    def restore(self, training: Training, seed: int, state: dict[str, Array]) -> "FittedDeepGP":
        return FittedDeepGP(self, training, seed, state)


class _Layer(deep_gps.DeepGPLayer):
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
            base = gpytorch.kernels.MaternKernel(int(kernel[-2]) / 2, **shape)
        self.covariance = gpytorch.kernels.ScaleKernel(base, outputscale_constraint=positive(), batch_shape=batch)
        self.level = gpytorch.means.ConstantMean(batch_shape=batch)
        base.lengthscale = (0.3 if outputs else 0.7) * inputs**0.5
        self.covariance.outputscale = FIRST_HIDDEN_VARIANCE if outputs else 1.0

    def forward(self, x: Tensor) -> MultivariateNormal:
        return MultivariateNormal(self.level(x), self.covariance(x))


class _Model(deep_gps.DeepGP):
    projection: Tensor  # (D, width): the inputs' principal axes, which the first hidden layer passes on

    def __init__(self, method: DeepGP, data: Standard, rng: np.random.Generator) -> None:
        super().__init__()
        places, inputs = data.x.unique(dim=0), data.x.shape[1]
        inducing = places[rng.permutation(len(places))[: method.inducing]]
        self.width = method.width or min(inputs, MOST_INFERRED_WIDTH)
        axes = torch.linalg.eigh(data.x.T @ data.x)[1].flip(1) if self.width < inputs else torch.eye(inputs).double()
        self.register_buffer("projection", axes @ torch.eye(inputs, self.width).double())
        starts = [inducing, *[inducing @ self.projection] * (method.depth - 1)]
        self.hidden = torch.nn.ModuleList(_Layer(start, self.width, method.kernel) for start in starts[:-1])
        self.last = _Layer(starts[-1], None, method.kernel)
        self.double()

    def normals(self, paths: int, rows: int, rng: np.random.Generator) -> Tensor:
        return torch.tensor(rng.standard_normal((len(self.hidden), paths, rows, self.width)))

    def mapped(self, x: Tensor, normals: Tensor) -> Tensor:
        """The last layer's inputs (paths, M, width): each hidden layer is drawn, row by row, with these normals."""
        x = x[None]
        for place, (layer, normal) in enumerate(zip(self.hidden, normals, strict=True)):
            output = layer(x, are_samples=True)
            x = (x if place else x @ self.projection) + output.mean + output.variance.sqrt() * normal
        return x

    def forward(self, x: Tensor, normals: Tensor) -> MultivariateNormal:
        return self.last(self.mapped(x, normals), are_samples=True)


class FittedDeepGP(FittedNetwork):
    """Every row takes the same stored paths through the layers, so its prediction does not depend on the others."""

    method: DeepGP
    rows_at_once = 250

    @cached_property
    def _model(self) -> _Model:
        model = _Model(self.method, self.data, np.random.default_rng(0))
        model.load_state_dict({name: torch.tensor(array) for name, array in section(self.state(), "model/").items()})
        return model.eval()

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        function = self._model(x, torch.tensor(self.state()["paths"]))
        return function.mean, function.variance

    def functions(self, x: Tensor, components: Array, rng: np.random.Generator) -> Tensor:
        """Each draw passes through whole functions, where `moments` needs only each row's own values."""
        if len(x) > MOST_JOINT_ROWS:
            raise KernelgapError(f"deep_gp draws at most {MOST_JOINT_ROWS:,} rows together, not {len(x):,}")

        def drawn(layer: deep_gps.DeepGPLayer, inputs: Tensor) -> Tensor:
            """(draws, outputs, M)"""
            output = layer.variational_strategy(inputs[:, None])
            normals = torch.tensor(rng.standard_normal((*output.mean.shape, 1)))
            return output.mean + (torch.linalg.cholesky(output.covariance_matrix) @ normals)[..., 0]

        draws = []
        for inputs in x.expand(len(components), -1, -1).split(max(1, MOST_JOINT_ROWS**2 // max(len(x), 100) ** 2 // 4)):
            for place, layer in enumerate(self._model.hidden):
                inputs = (inputs if place else inputs @ self._model.projection) + drawn(layer, inputs).mT
            draws.append(drawn(self._model.last, inputs)[:, 0])
        return torch.cat(draws)

    def gram(self, x: Tensor) -> Tensor:
        mapped = self._model.mapped(x, torch.tensor(self.state()["paths"]))
        return torch.stack([self._model.last.covariance(path).to_dense() for path in mapped[:8]]).mean(0)
