"""Functional Kernel Learning (Benton, Maddox, Salkey, Albinati and Wilson)."""

import math
from dataclasses import replace

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor

from kernelgap.errors import KernelgapError, SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values
from kernelgap.kernels.base import FeatureKernel, Gram
from kernelgap.kernels.frequency_grid import FrequencyGrid
from kernelgap.observations import Array, Scales

MIN_ROWS = 4
KNEE = 0.25  # cycles per span below which the power law levels off
TREND_WIDTH = 0.15  # cycles per span: slow enough to look straight across the data


class FKL(FeatureKernel):
    """k(tau) = integral over omega >= 0 of cos(2 pi omega tau) exp(g(omega)), by the trapezoid rule.

    g is a latent GP with a Matérn-3/2 kernel (`latent_std`, and `latent_lengthscale` in cycles per training
    span). Its mean is the log of a background (`level`, a power law's `slope`, an RBF's `curvature`) plus a
    narrow peak at zero (`trend_variance`). With several tasks the mean also has a learned part, `common`,
    and each task has its own draw of g. With several inputs the kernel is a product, with one latent GP
    for all of them (`shared`) or one each.

    Args:
        horizon: How far past the data predictions stay valid, in units of x. None is one training span.
        frequencies: The most nodes of the frequency grid to use. None follows the data.
        shared: With several inputs, whether one latent GP serves all.
        level: The spectrum's height, in squared units of y.
        slope: Its power-law decay.
        curvature: Its fall towards the highest frequency.
        trend_variance: Of the peak at zero.
        latent_std: Of the log spectrum about that mean.
        latent_lengthscale: The width of its features.

    >>> FKL(horizon=365)
    FKL(horizon=365)
    """

    stationary = True
    horizon_key = "kernel.horizon"
    step: Tensor  # (D,) between frequencies
    cycles: Tensor  # (D, M): every node, in cycles per training span
    kept: Tensor  # (F,) the nodes that enter the kernel
    places: Tensor  # (F,) theirs in the latent GP

    def __init__(
        self,
        horizon: float | None = None,
        frequencies: int | None = None,
        shared: bool = True,
        level: Setting = None,
        slope: Setting = None,
        curvature: Setting = None,
        trend_variance: Setting = None,
        latent_std: Setting = None,
        latent_lengthscale: Setting = None,
    ) -> None:
        if horizon is not None and not 0 <= horizon < math.inf:
            raise SettingError(f"horizon must be zero or more, not {horizon}")
        if frequencies is not None and frequencies < 2:
            raise SettingError(f"frequencies must be at least 2, not {frequencies}")
        self.horizon, self.frequencies, self.shared = horizon, frequencies, shared
        super().__init__(
            level=level,
            slope=slope,
            curvature=curvature,
            trend_variance=trend_variance,
            latent_std=latent_std,
            latent_lengthscale=latent_lengthscale,
        )

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        if len(np.unique(scales.train.x, axis=0)) < MIN_ROWS:
            raise KernelgapError(
                f"kernel=fkl needs at least {MIN_ROWS} distinct training inputs to learn a spectrum. Use kernel=matern"
            )
        grid = FrequencyGrid.of(scales, self.horizon, self.frequencies)
        cycles = np.outer(grid.step * scales.span, np.arange(grid.count))
        nodes = {"cycles": cycles, "kept": grid.kept, "places": np.searchsorted(grid.near_kept, grid.kept)}
        for name, value in ({"covered": grid.covered, "step": grid.step} | nodes).items():
            self.register_buffer(name, torch.tensor(value))
        size, ones = scales.dims * 2 * next_fast_len(len(grid.near_kept)), np.ones(1 if self.shared else scales.dims)
        # One series can show sharp peaks. A product of such spectra would swing by far too much.
        std, width = (3.5, 0.25) if scales.dims == 1 else (1.0, 1.0)
        declared = {
            "level": replace(Hyperparameter.scale(scales.y_std**2, [1], (1e-4, 1), (1e-14, 1e4), 3.0), amplitude=True),
            "slope": Hyperparameter.normal(3 * ones, 2.0, 2.0, limit=8),
            "curvature": Hyperparameter.scale(ones, [1], (0.1, 10), (1e-3, 100), spread=2.0),
            # Small steps in these two, since each moves the whole of g.
            "latent_std": replace(Hyperparameter.scale(std * ones, [1], (1, 1), (0.01, 2), spread=0.5), step=0.3),
            "latent_lengthscale": replace(
                Hyperparameter.scale(width * ones, [1], (1, 1), (0.3, 100), spread=0.3), step=0.2
            ),
            "latent": Hyperparameter.normal(np.zeros((len(scales.series), size)), 0.0, 1.0, "latent"),
        }
        if len(scales.series) > 1:
            declared["common"] = Hyperparameter.normal(np.zeros(size), 0.0, 1.0, "weights")
        if grid.power is None:
            return declared
        return self._started_at_periodogram(scales, grid.power, grid.near_kept, declared) | {
            "trend_variance": self._trend(scales)
        }

    @staticmethod
    def _trend(scales: Scales) -> Hyperparameter:
        """Centred on the variance at which the peak's typical slope is that of a line through the data."""
        rises = [
            np.linalg.lstsq((one_series.x - one_series.x.mean()) / scales.span, one_series.y)[0]
            for one_series in scales.series
        ]
        variance = (np.mean(np.square(rises)) + 1e-6 * scales.y_std**2) / (2 * (math.pi * TREND_WIDTH) ** 2)
        return replace(Hyperparameter.scale(variance, [1], (1, 1), (1e-4, 1e4), spread=1.0), amplitude=True)

    def _started_at_periodogram(
        self, scales: Scales, power: Array, nodes: Array, declared: dict[str, Hyperparameter]
    ) -> dict[str, Hyperparameter]:
        count, size = power.shape[1], declared["latent"].size
        # The log of a periodogram ordinate is short of the log density by Euler's constant, on average.
        g = np.log(2 * scales.spacing[0] * self.step.item() * count * (power + 1e-8 * scales.y_std**2)) + np.euler_gamma
        level, slope = np.linalg.lstsq(np.stack([np.ones(count), -self._shapes()[0][0].numpy()], 1), g.mean(0))[0]
        for name, start in (("level", math.exp(level)), ("slope", slope)):
            declared[name] = replace(declared[name], starts=np.clip([[start]], *declared[name].bounds))
        first = {
            name: torch.tensor(default.given(name, self.settings.get(name)).starts[0])
            for name, default in declared.items()
        }
        residual = g[:, nodes] - self._latent_mean(first, torch.tensor(nodes))[0].numpy() - math.log(first["level"])
        gain = first["latent_std"].item() * self._latent_filter(first["latent_lengthscale"], size)[0].numpy()
        # Wiener's filter gives the whitened g that best explains the residual, whose own noise has variance pi^2 / 6.
        noise = math.pi**2 / 6 / self.cycles[0, 1].item()
        white = np.fft.irfft(np.fft.rfft(residual, size) * gain / (gain**2 + noise))
        return declared | {"latent": replace(declared["latent"], starts=white)}

    def _shapes(self) -> tuple[Tensor, Tensor]:
        """The power law and the parabola (D, M), centred so that neither moves the level."""
        power_law, parabola = (self.cycles + KNEE).log(), (self.cycles / self.cycles[:, -1:]).square()
        return power_law - power_law.mean(-1, keepdim=True), parabola - parabola.mean(-1, keepdim=True)

    def _latent_mean(self, values: Values, nodes: Tensor) -> Tensor:
        """(..., D, nodes), less the log of the level."""
        power_law, parabola = (shape[:, nodes] for shape in self._shapes())
        background = -values["slope"][..., None] * power_law - values["curvature"][..., None] * parabola
        if "trend_variance" not in values:
            return background
        peak = torch.log_softmax(-(self.cycles / TREND_WIDTH).square(), -1)[:, nodes] + math.log(self.cycles.shape[-1])
        return torch.logaddexp(background, (values["trend_variance"] / values["level"]).log()[..., None] + peak)

    def _latent_filter(self, lengthscale: Tensor, size: int) -> Tensor:
        """The root spectrum of a unit Matérn-3/2 process on a ring of `size` nodes, which whitens g in one FFT."""
        angle = torch.arange(size // 2 + 1, device=self.step.device, dtype=torch.float64) * (2 * math.pi / size)
        nodes = (lengthscale / self.cycles[:, 1])[..., None]
        gain = 1 / (3 + (nodes * angle) ** 2)
        power = gain.square()
        return gain * (size / (2 * power.sum(-1, keepdim=True) - power[..., :1] - power[..., -1:])).sqrt()

    def _masses(self, values: Values) -> Tensor:
        """exp(g) times the trapezoid weights, (..., D, F). Their sum is k(0) for each input."""
        dims, count = self.cycles.shape
        white = values["latent_std"][..., None] * values["latent"].unflatten(-1, (dims, -1))
        if "common" in values:
            white = white + values["common"].unflatten(-1, (dims, -1))
        gain = self._latent_filter(values["latent_lengthscale"], white.shape[-1])
        mean = self._latent_mean(values, self.kept)
        g = mean + torch.fft.irfft(gain * torch.fft.rfft(white))[..., self.places]
        weights = torch.where((self.kept == 0) | (self.kept == count - 1), 0.5, 1.0).double() / count
        masses = g.exp() * weights
        if dims > 1:  # otherwise each factor's size would trade off against the others'
            masses = masses / (mean.exp() * weights).sum(-1, keepdim=True)
        return masses * values["level"][..., None] ** (1 / dims)

    @property
    def feature_count(self) -> int | None:
        return 2 * len(self.kept) if len(self.step) == 1 else None

    def _phases(self, offsets: Tensor, dim: int) -> Tensor:
        return offsets[..., None] * (2 * math.pi * self.step[dim] * self.kept)

    def features(self, x: Tensor, dim: int = 0) -> Tensor:
        phases = self._phases(x[..., 0] - self.covered[0, dim], dim)
        return torch.cat([phases.cos(), phases.sin()], -1)

    def between_features(self, phi1: Tensor, phi2: Tensor) -> Gram:
        return lambda values: (phi1 * self._masses(values).tile(2)) @ phi2.mT

    def at_lags(self, lags: Tensor) -> Gram:
        cosines = self._phases(lags[:, 0], 0).cos().T
        return lambda values: self._masses(values) @ cosines

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        if len(self.step) == 1:
            return super().between(x1, x2)
        # Tabular inputs repeat a lot, so each factor is found on its distinct values.
        factors = []
        for dim in range(len(self.step)):
            (a, rows), (b, columns) = (x[:, dim].unique(return_inverse=True) for x in (x1, x2))
            factors.append((self.features(a[:, None], dim), self.features(b[:, None], dim), rows, columns))

        def gram(values: Values) -> Tensor:
            total = x1.new_ones(())
            for masses, (phi1, phi2, rows, columns) in zip(
                self._masses(values).tile(2).split(1, -2), factors, strict=True
            ):
                total = total * ((phi1 * masses) @ phi2.T).index_select(-1, columns).index_select(-2, rows)
            return total

        return gram

    def spectrum(self, values: Values, dim: int) -> tuple[Tensor, Tensor]:
        count = self.cycles.shape[-1]
        masses = self._masses(values)[..., dim, :]
        density = masses.new_zeros(*masses.shape[:-1], count).index_copy(-1, self.kept, masses) / self.step[dim]
        density[..., [0, -1]] *= 2
        top = int(self.kept.max()) + 1
        return self.step[dim] * torch.arange(top, device=density.device), density[..., :top]
