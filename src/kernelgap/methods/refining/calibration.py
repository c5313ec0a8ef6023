"""Corrections to a GP's mean and intervals, from its backtests."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kernelgap.data import Training
from kernelgap.data.distance import distances
from kernelgap.methods.base import section
from kernelgap.methods.effects import relevance
from kernelgap.methods.fitted_gp import FittedGP
from kernelgap.methods.refining.backtest import Backtest, Vantage
from kernelgap.methods.refining.helpers import NAMES
from kernelgap.methods.refining.outliers import untied_rows
from kernelgap.methods.refining.screen import traits_at
from kernelgap.methods.refining.spread import Spread, Trait
from kernelgap.methods.wrapping import Reshaping
from kernelgap.models.distributions import Mixture
from kernelgap.models.warp import POWER, Warped
from kernelgap.observations import Array, Observations
from kernelgap.words import in_turn

ROWS_FOR_BACKTESTS = 400  # of one series
FEW_ROWS = 11  # so few show about half of the variance that a series has
UNSEEN_GAP, UNSEEN_WIDENING, BLIND_GAP = 0.1, 1.3, 0.4
"""In a table, the lengthscales were never tried on values that an input did not take. A tenth of its span from any
that it did, intervals are 1.3 times as wide. At the last of these it may do as much again as it did in training."""
LEAST_GAIN = 0.01
UNTESTED_SHAPE = np.array([[7 / 8, 1 / 8], [0.0, 0.0], [0.92, 1.9]])
"""Where there are too few rows to measure it. Real series change more often than a normal model expects."""


def _terms(advice: Array, doubt: Array) -> Array:
    """(M, 3 helpers). The more the GP is in `doubt`, from 0 to 1, the more a helper may count."""
    return np.vstack([advice[0], advice[0] * doubt, advice[1] * doubt]).T


def _least_absolute(terms: Array, errors: Array, std: Array) -> Array:
    """Coefficients, by reweighted least squares. Errors count partly in their predicted spread."""
    weights = 1 / std
    for _ in range(6):
        weighted = terms * weights[:, None]
        gram = weighted.T @ weighted
        blend = np.linalg.solve(gram + np.diag(1e-3 * gram.diagonal() + 1e-300), weighted.T @ (errors * weights))
        left = np.abs(errors - terms @ blend) / std
        weights = 1 / (std * np.sqrt(left + 0.2 * np.median(left) + 1e-9))
    return blend


def _shape(z: Array) -> Array:
    from sklearn.mixture import GaussianMixture

    with warnings.catch_warnings(action="ignore"):  # that EM has not quite converged
        start = {"means_init": np.zeros((3, 1)), "precisions_init": np.array([[4.0], [1.0], [0.15]])}
        mixture = GaussianMixture(
            3,
            covariance_type="diag",
            reg_covar=0.01,
            tol=1e-4,
            weights_init=[0.3, 0.6, 0.1],
            init_params="random_from_data",
            random_state=0,
            **start,
        )
        mixture.fit(z.clip(-30, 30)[:, None])
    return np.stack([mixture.weights_, mixture.means_[:, 0], np.sqrt(mixture.covariances_[:, 0])])


def _traits(fitted: FittedGP, rows: Observations, means: Array, distance: Array) -> dict[str, Trait]:
    traits = traits_at(rows, fitted.seen, fitted.posterior.process, fitted.cycles, means)
    return traits | {"distance": Trait(distance, "the distance from the data")}


@dataclass(frozen=True)
class Calibration:
    shape: Array  # (3, K): the weights, centres and widths of the errors' normal components
    spread: Spread = field(default_factory=Spread)
    blend: Array = field(default_factory=lambda: np.empty(0))  # of `_terms`; empty where the helpers do not help
    tested: Array = field(default_factory=lambda: np.empty(0))  # the greatest distance, and latent std
    effects: Array = field(
        default_factory=lambda: np.empty(0)
    )  # for a table, the variance that each input takes part in

    @staticmethod
    def of(fitted: FittedGP) -> tuple[Calibration, tuple[str, ...]]:
        """And its findings."""
        calibration, findings = Calibration._of_errors(fitted)
        if fitted.columns.is_series or fitted.training.is_spatial:
            return calibration, findings
        plain = fitted.with_posterior(
            fitted.posterior.typical.given(fitted.posterior.typical.warped(fitted.posterior.process.rows))
        )
        return replace(calibration, effects=relevance(plain, list(range(len(fitted.columns.x))))), findings

    @staticmethod
    def _of_errors(fitted: FittedGP) -> tuple[Calibration, tuple[str, ...]]:
        if (rows := fitted.posterior.process.longest) < ROWS_FOR_BACKTESTS:
            widening = np.hypot(1, FEW_ROWS / max(rows, len(fitted.seen.rows) ** 0.7))
            return Calibration(UNTESTED_SHAPE * [[1], [1], [widening]]), (
                "too few rows to calibrate on, so the intervals get the heavier tails of real data",
            )
        test = Backtest.of(fitted)
        std, latent = test.predicted.std + 1e-150, test.predicted.std_latent / fitted.unit_of(test.rows)
        tested = np.array([np.quantile(test.distance, 0.99), np.quantile(latent, 0.95) + 1e-150])
        errors, terms = test.rows.y - test.predicted.mean, _terms(test.advice, np.minimum(latent / tested[1], 1))
        left, findings = errors.copy(), []
        for half in (test.fold % 2 == 0, test.fold % 2 == 1):  # each half is judged by the other's blend
            left[half] -= terms[half] @ _least_absolute(terms[~half], errors[~half], std[~half])
        gain, blend = 1 - np.abs(left).mean() / (np.abs(errors).mean() + 1e-300), np.empty(0)
        if errors.any() and gain > LEAST_GAIN and left @ left < (1 - LEAST_GAIN) * (errors @ errors):
            blend, errors = _least_absolute(terms, errors, std), left
            findings.append(f"it leans on {in_turn(NAMES)}, which cut the error in backtests by {gain:.0%}")

        # Neighbouring errors in a gap repeat one another, and are worth fewer than their number.
        size = np.log1p((errors / std) ** 2)
        repeat = np.clip(np.nan_to_num(np.corrcoef(size[1:], size[:-1])[0, 1]), 0, 0.98) if size.std() else 0.0
        weight = (1 - repeat) / (1 + repeat)
        traits = _traits(fitted, test.rows, test.rows.y - errors, test.distance)
        spread = Spread.of(
            traits, errors, std**2, np.zeros(len(std)), not untied_rows(fitted.seen.rows.y).all(), weight
        )
        shape = _shape(errors / std / np.exp(spread(traits) / 2))
        fitted_numbers = 8 + sum(curve.shape[1] for curve in spread.curves.values())
        shape[2] *= np.sqrt(1 + min(1.0, 2 * fitted_numbers / (weight * len(errors))))
        following = f", and follow {spread.follows(traits)}" if spread.curves else ""
        findings.append(f"the intervals are set by backtests on {len(errors):,} rows{following}")
        return Calibration(shape, spread, blend, tested), tuple(findings)

    def state(self) -> dict[str, Array]:
        arrays = {"shape": self.shape, "blend": self.blend, "tested": self.tested, "effects": self.effects}
        return arrays | {f"spread/{name}": array for name, array in self.spread.state().items()}

    @staticmethod
    def restored(state: dict[str, Array]) -> Calibration:
        spread = Spread.restored(section(state, "spread/"))
        return Calibration(state["shape"], spread, state["blend"], state["tested"], state["effects"])


class Calibrated(Reshaping):
    """A GP with its calibration, or with none and outliers that recur. Helpers are trained again on loading."""

    inner: FittedGP

    def __init__(self, inner: FittedGP, calibration: Calibration | None) -> None:
        super().__init__(inner.method, inner)
        self.calibration, self.rows_at_once = calibration, max(1, inner.rows_at_once // 4)

    def condition(self, rows: Observations) -> Calibrated:
        fitted = Calibrated(self.inner.condition(rows), self.calibration)
        fitted.notes, fitted.findings = self.notes, self.findings
        return fitted

    def state(self) -> dict[str, Array]:
        own = self.calibration.state() if self.calibration else {}
        return self.inner.state() | {f"calibration/{name}": array for name, array in own.items()}

    @property
    def sketch(self) -> Calibrated:
        if len(self.inner.posterior) == 1:
            return self
        sketch = Calibrated(self.inner.sketch, self.calibration)
        if self.calibration and len(self.calibration.blend):
            sketch._vantage = self._vantage
        return sketch

    @cached_property
    def _vantage(self) -> Vantage:
        return Vantage.of(self.inner, np.ones(len(self.inner.seen.rows), bool))

    def distribution(self, rows: Observations) -> Mixture:
        mixture, (share, variance) = self.inner.distribution(rows), self.inner.screen.tail
        tested = self.calibration is not None and len(self.calibration.tested) > 0
        if calibration := self.calibration:
            if tested:
                mixture = self._corrected(self._collapsed(mixture), rows, calibration)
            if len(calibration.effects):
                mixture = _in_gaps(mixture, _gaps(self.inner.seen, rows), calibration.effects)
            mixture = _shaped(mixture, calibration.shape)
        if not share or tested:  # the backtests' errors hold the outliers that recur
            return mixture
        variances = [mixture.variances, mixture.variances + variance * self.inner.unit_of(rows) ** 2]
        return mixture.split(np.array([1 - share, share]), np.stack([mixture.means] * 2), np.stack(variances))

    def _collapsed(self, mixture: Mixture) -> Mixture:
        if isinstance(mixture, Warped) and POWER in (values := self.inner.posterior.typical.values):
            mixture = mixture.at_power(float(values[POWER]))
        return mixture.collapsed()

    def _corrected(self, plain: Mixture, rows: Observations, calibration: Calibration) -> Mixture:
        means, (farthest, most_latent) = plain.means[0], calibration.tested
        if len(calibration.blend):
            doubt = np.minimum(np.sqrt(plain.latent_variances[0]) / self.inner.unit_of(rows) / most_latent, 1)
            means = means + _terms(self._vantage.advice(rows, means), doubt) @ calibration.blend
        distance = distances(self.inner.seen.rows, rows, self.columns)
        log_factor = calibration.spread(_traits(self.inner, rows, means, distance))
        # Past the distances that were tested, intervals keep what they gained in width and give back what they lost.
        trust = np.sqrt(np.divide(farthest, distance, np.ones(len(rows)), where=distance > farthest))
        factor = np.exp(np.maximum(log_factor, trust * log_factor))
        return replace(
            plain,
            means=means[None],
            variances=factor * plain.variances,
            latent_variances=factor * plain.latent_variances,
        )


def _gaps(training: Training, rows: Observations) -> Array:
    """(M, D): how far each number is from any that its input took in training, in spans."""
    gaps = np.zeros(rows.x.shape)
    for dim, name in enumerate(training.columns.x):
        is_number = name not in training.columns.categories and dim not in training.columns.geographic
        if is_number and len(seen := np.unique(training.rows.x[:, dim])) > 1:
            after = np.searchsorted(seen, values := rows.x[:, dim]).clip(1, len(seen) - 1)
            gaps[:, dim] = np.minimum(abs(values - seen[after - 1]), abs(values - seen[after])) / np.ptp(seen)
    return gaps


def _in_gaps(mixture: Mixture, gaps: Array, effects: Array) -> Mixture:
    widening = (UNSEEN_WIDENING**2 - 1) * np.minimum(gaps.max(1) / UNSEEN_GAP, 1) ** 2
    added = widening * mixture.variances + np.minimum(gaps / BLIND_GAP, 1) ** 2 @ effects
    return replace(mixture, variances=mixture.variances + added, latent_variances=mixture.latent_variances + added)


def _shaped(mixture: Mixture, shape: Array) -> Mixture:
    centres, widths = shape[1:, :, None, None]
    return mixture.split(shape[0], mixture.means + centres * np.sqrt(mixture.variances), widths**2 * mixture.variances)
