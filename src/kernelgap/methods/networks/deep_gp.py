"""A deep GP on GPyTorch, by doubly stochastic variational inference (Salimbeni and Deisenroth 2017)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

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

SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}
RATE, NATURAL_RATE, BATCH = 0.03, 0.3, 256
TRAINING_PATHS, PATHS = 4, 64
MOST_INFERRED_WIDTH = 30
MOST_JOINT_ROWS, NUMBERS_AT_ONCE = 2000, 4 * 10**6
FIRST_NOISE, FIRST_HIDDEN_VARIANCE, FIRST_HIDDEN_DOUBT = 0.1, 0.1, 0.01


@dataclass(frozen=True)
class DeepGP(Network):
    """GPs in layers. Each hidden layer adds its GP to its input, so a deep one starts as one GP.

    A layer that is narrower than the inputs passes on their principal components.

    Args:
        depth: Layers of GPs, the last included. With 1 it is a sparse GP.
        noise_std: In units of y. None infers it.
        width: GPs in each hidden layer. None is one for each input, up to 30.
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

    def width_for(self, inputs: int) -> int:
        return self.width or min(inputs, MOST_INFERRED_WIDTH)

    def numbers(self, data: Standard) -> float:
        width, inducing = self.width_for(data.x.shape[1]), min(len(data.x), self.inducing)
        return 20 * TRAINING_PATHS * self.depth * width * inducing * (inducing + BATCH)

    def estimate(self, training: Training) -> Estimate:
        rows, width = len(training.rows), self.width_for(len(training.columns.described))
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
        noise_variance = np.full(paths, log_noise.exp().item() if infers_noise else 0.0)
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


class _Model(deep_gps.DeepGP):
    projection: Tensor  # (D, width): the inputs' principal axes, which the first hidden layer passes on

    def __init__(self, method: DeepGP, data: Standard, rng: np.random.Generator) -> None:
        super().__init__()
        places, inputs = data.x.unique(dim=0), data.x.shape[1]
        inducing = places[rng.permutation(len(places))[: method.inducing]]
        self.width = method.width_for(inputs)
        axes = torch.linalg.eigh(data.x.T @ data.x)[1].flip(1) if self.width < inputs else torch.eye(inputs).double()
        self.register_buffer("projection", axes @ torch.eye(inputs, self.width).double())
        starts = [inducing, *[inducing @ self.projection] * (method.depth - 1)]
        self.hidden = torch.nn.ModuleList(_Layer(start, self.width, method.kernel) for start in starts[:-1])
        self.last = _Layer(starts[-1], None, method.kernel)
        self.double()

    def normals(self, paths: int, rows: int, rng: np.random.Generator) -> Tensor:
        return torch.tensor(rng.standard_normal((len(self.hidden), paths, rows, self.width)))

    def mapped(self, x: Tensor, step: Callable[[int, Any, Tensor], Tensor]) -> Tensor:
        """The last layer's inputs (paths, M, width). `step` draws what the hidden layer at a place adds."""
        for place, layer in enumerate(self.hidden):
            x = (x if place else x @ self.projection) + step(place, layer, x)
        return x

    def forward(self, x: Tensor, normals: Tensor) -> MultivariateNormal:
        """Each hidden layer is drawn row by row, with these normals."""

        def step(place: int, layer: _Layer, inputs: Tensor) -> Tensor:
            output = layer(inputs, are_samples=True)
            return output.mean + output.variance.sqrt() * normals[place]

        return self.last(self.mapped(x[None], step), are_samples=True)


class FittedDeepGP(FittedNetwork):
    """Every row takes the same stored paths through the layers, so its prediction does not depend on the others."""

    method: DeepGP
    rows_at_once = 250

    @cached_property
    def _model(self) -> _Model:
        model = _Model(self.method, self.data, np.random.default_rng(0))
        model.load_state_dict({name: torch.tensor(array) for name, array in section(self.state(), "model/").items()})
        return model.eval()

    def _paths_at_once(self, rows: int) -> int:
        size = rows + min(len(self.data.x), self.method.inducing)
        return max(1, NUMBERS_AT_ONCE // (self._model.width * size**2))

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        blocks = torch.tensor(self.state()["paths"]).split(self._paths_at_once(len(x)), 1)
        moments = [((function := self._model(x, paths)).mean, function.variance) for paths in blocks]
        means, variances = zip(*moments, strict=True)
        return torch.cat(means), torch.cat(variances)

    def _whole_paths(self, x: Tensor, count: int, rng: np.random.Generator) -> Iterator[Tensor]:
        """Blocks of the last layer's inputs, through whole functions. `moments` needs only each row's own values."""
        if len(x) > MOST_JOINT_ROWS:
            raise KernelgapError(f"deep_gp draws at most {MOST_JOINT_ROWS:,} rows together, not {len(x):,}")
        for block in x.expand(count, -1, -1).split(self._paths_at_once(len(x))):
            yield self._model.mapped(block, lambda _, layer, inputs: layer.drawn(inputs, rng))

    def functions(self, x: Tensor, components: Array, rng: np.random.Generator) -> Tensor:
        blocks = self._whole_paths(x, len(components), rng)
        return torch.cat([self._model.last.drawn(block, rng)[..., 0] for block in blocks])

    @torch.no_grad()
    def gram(self, x: Tensor) -> Tensor:
        count, total = len(self.state()["noise"]), x.new_zeros(len(x), len(x))
        for block in self._whole_paths(x, count, np.random.default_rng(self.seed)):
            total += self._model.last.covariance(block).to_dense().sum(0)
        return total / count
