"""What the deep methods share: standard units, the noise, and a mixture of normals for each row."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kernelgap.data import Training
from kernelgap.errors import DataError, SettingError
from kernelgap.methods.base import Fitted, Method
from kernelgap.methods.rivals.features import Features
from kernelgap.models.distributions import Mixture
from kernelgap.observations import Array, Observations
from kernelgap.runtime.resources import threads

Number = int | float | np.integer | np.floating

LEAST_VARIANCE = 1e-8  # in training variances
MOST_DEPTH, MOST_WIDTH = 16, 4096
MOST_BYTES = 8e9
MOST_CHECKED_ROWS = 2000
MOST_UNEXPLAINED = 0.8  # of the variance
WORST_FIT = 2.0  # the training error, in units of a known noise, beyond which a fit has failed


class Standard:
    """Rows as tensors in standard units, with a column for each label."""

    def __init__(self, training: Training, noise_std: float | None) -> None:
        self.features, self.noise_std = Features(training, []), noise_std
        self.x, self.y = self.inputs(training.rows), torch.tensor(self.features.targets)
        self.known = self.known_variance(training.rows)

    def inputs(self, rows: Observations) -> Tensor:
        """Labels that never vary have no column, which may leave only one of zeros."""
        table = self.features.for_any_regressor(rows)
        return torch.tensor(table if table.shape[1] else np.zeros((len(rows), 1)))

    def known_variance(self, rows: Observations) -> Tensor:
        variance = (self.noise_std or 0.0) ** 2 + rows.y_err**2
        return torch.tensor(variance / self.features.unit[rows.task] ** 2 + LEAST_VARIANCE)


@dataclass(frozen=True)
class Network(Method):
    depth: int = 2
    noise_std: float | None = None

    def __post_init__(self) -> None:
        self._within(depth=(1, MOST_DEPTH))
        if self.noise_std is not None and not (isinstance(self.noise_std, Number) and 0 <= self.noise_std < np.inf):
            raise SettingError(f"noise_std must be zero or more, not {self.noise_std}")

    def _within(self, **limits: tuple[float, float]) -> None:
        for name, (least, most) in limits.items():
            if (value := getattr(self, name)) is not None and not (
                isinstance(value, int | np.integer) and least <= value <= most
            ):
                raise SettingError(f"{name} must be a whole number between {least:,} and {most:,}, not {value}")

    @abstractmethod
    def numbers(self, data: Standard) -> float:
        """Roughly how many a fit holds at once."""

    def check(self, training: Training) -> None:
        if (needed := 8 * self.numbers(Standard(training.thinned(MOST_CHECKED_ROWS * 10, 0), None))) > MOST_BYTES:
            raise DataError(
                f"This network would need about {needed / 1e9:,.0f} GB, past the limit of {MOST_BYTES / 1e9:.0f}. "
                "Make it narrower or less deep"
            )

    @abstractmethod
    def train(self, data: Standard, rng: np.random.Generator) -> tuple[dict[str, Array], dict[str, float]]:
        """The fit's state and its diagnostics. The state has `noise`: each component's inferred variance, (B,)."""

    @abstractmethod
    def restore(self, training: Training, seed: int, state: dict[str, Array]) -> FittedNetwork: ...

    def fit(self, training: Training, seed: int) -> FittedNetwork:
        self.check(training)
        with threads(0), torch.enable_grad():
            state, diagnostics = self.train(Standard(training, self.noise_std), np.random.default_rng([seed, 1]))
        fitted = self.restore(training, seed, state)
        fitted.diagnostics = diagnostics
        fitted.judge()
        return fitted


class FittedNetwork(Fitted):
    """A subclass works in standard units, on inputs (M, D)."""

    rows_at_once = 1000

    def __init__(self, method: Network, training: Training, seed: int, state: dict[str, Array]) -> None:
        super().__init__(method, training, seed)
        self.data, self._state = Standard(training, method.noise_std), state

    @abstractmethod
    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The function's mean and variance under each component, (B, M)."""

    @abstractmethod
    def functions(self, x: Tensor, components: Array, rng: np.random.Generator) -> Tensor:
        """A joint draw of the function from each of these components, (count, M)."""

    @abstractmethod
    def gram(self, x: Tensor) -> Tensor:
        """The kernel that the last layer sees, averaged over the layers below, (M, M)."""

    def state(self) -> dict[str, Array]:
        return self._state

    def _noise(self, rows: Observations) -> Array:
        return self._state["noise"][:, None] + self.data.known_variance(rows).numpy()

    def distribution(self, rows: Observations) -> Mixture:
        with threads(0), torch.no_grad():
            means, latent = (moment.numpy() for moment in self.moments(self.data.inputs(rows)))
        level, unit = self.data.features.level[rows.task], self.data.features.unit[rows.task]
        return Mixture(level + unit * means, unit**2 * (latent + self._noise(rows)), unit**2 * latent)

    def sample(self, rows: Observations, count: int, rng: np.random.Generator) -> Array:
        components = rng.integers(len(self._state["noise"]), size=count)
        with threads(0), torch.no_grad():
            draws = self.functions(self.data.inputs(rows), components, rng).numpy()
        draws = draws + np.sqrt(self._noise(rows)[components]) * rng.standard_normal(draws.shape)
        return (self.data.features.level[rows.task] + self.data.features.unit[rows.task] * draws).T

    @property
    def hyperparameters(self) -> dict[str, float]:
        """For a task of typical scale."""
        unit = np.exp(np.log(self.data.features.unit).mean())
        return {"noise_std": float(self.data.noise_std or unit * np.median(self._state["noise"]) ** 0.5)}

    def judge(self) -> None:
        """A method that misses its training rows says nothing of what depth does away from them."""
        rows = self.training.rows[:: 1 + len(self.training.rows) // MOST_CHECKED_ROWS]
        errors = self.results(rows)["mean"].to_numpy() - rows.y
        self.diagnostics["rmse_train"] = float(np.sqrt(np.mean(errors**2)))
        noise = self.data.features.unit[rows.task] ** 2 * np.median(self._noise(rows), axis=0)
        misfit, spread = np.sqrt(np.mean(errors**2 / noise)), self.data.features.unit[rows.task]
        advice = "raise method.iterations or method.width"
        if self.columns.is_series:
            advice += ", or for cycles, of which no network is told, use method=auto"
        if misfit > WORST_FIT:
            cause = f"their error is {misfit:.1f} times the noise"
            self.notes += (f"the training rows are not fitted ({cause}): unless that noise is too low, {advice}",)
        elif np.mean((errors / spread) ** 2) > MOST_UNEXPLAINED:  # an inferred noise takes in any misfit
            self.notes += (
                f"the training rows are not fitted better than by their mean: unless they are noise, {advice}",
            )
