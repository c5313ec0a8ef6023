"""A fitted structure in plain lines."""

from collections.abc import Iterator

import numpy as np

from kernelgap.kernels import Product, Sum
from kernelgap.kernels.columns import columns_named
from kernelgap.methods.base import Fitted
from kernelgap.methods.effects import relevance
from kernelgap.methods.fitted_gp import FittedGP, label_of
from kernelgap.models.warp import POWER
from kernelgap.observations import CYCLES
from kernelgap.words import in_turn, rounded

MOST_ROWS = 2000
LEAST_SHARE = 0.002  # of the variance, for a term to be worth a line


def _length(length: float, dates: bool) -> str:
    if not dates:
        return f"{length:.4g}"
    units = (
        ("years", CYCLES["year"]),
        ("days", 1.0),
        ("hours", 1 / 24),
        ("minutes", 1 / 1440),
        ("seconds", 1 / 86_400),
    )
    unit, days = next(((unit, days) for unit, days in units if length >= 1.5 * days), units[-1])
    return f"{length / days:.3g} {unit}"


def _cycle(period: float, dates: bool) -> str:
    name = next((name for name, days in CYCLES.items() if dates and np.isclose(period, days)), None)
    return f"a cycle of {f'a {name}' if name else _length(period, dates)}"


def _roughness(nu: float) -> str:
    return f"{'rough' if nu < 1 else 'fairly smooth' if nu < 2 else 'smooth'} (nu {nu:.2g})"


def _of_a_series(fitted: FittedGP) -> Iterator[str]:
    """Each term by the share of the variance that its mean has."""
    kernel, found, dates = fitted.posterior.process.kernel, fitted.hyperparameters, fitted.columns.dates[0]
    assert isinstance(kernel, Sum)
    rows = fitted.training.rows[~fitted.outliers()]
    rows = rows[rows.task == np.bincount(rows.task).argmax()]
    if len(rows) > 20 * MOST_ROWS:  # the terms are smoothed on a sample, which is enough for their shares
        rows = rows[np.random.default_rng(0).permutation(len(rows))[: 20 * MOST_ROWS]]
    y, periods = fitted.on_own_scale(rows).y, fitted.periods()
    posterior = fitted.posterior.typical
    if len(posterior.process.rows) > 20 * MOST_ROWS:
        posterior = posterior.given(posterior.warped(fitted.encode(rows)))
    means: dict[str, np.ndarray] = {}
    for name, term in kernel.parts.items():
        mean = posterior.moments(fitted.design.encode(rows), name)[0][0]
        period = periods.get(label_of(name, term))
        if set(columns_named(term)) - set(fitted.columns.x):
            how = "linear" if name.startswith("linear") else "cyclic" if isinstance(term, Product) else "curved"
            title = f"the {how} effect of the covariates"
        elif period:
            title = _cycle(period, dates)
        elif name.startswith("linear"):
            title = f"a {'rising' if mean[rows.x[:, 0].argmax()] > mean[rows.x[:, 0].argmin()] else 'falling'} trend"
        else:
            length, nu = (found[f"{name}.{key}"] for key in ("lengthscale", "nu"))
            title = f"variation over about {_length(float(f'{length:.2g}'), dates)}, {_roughness(nu)}"
        means[title] = means.get(title, 0) + mean
    total = max(y.var(), sum(mean.var() for mean in means.values())) or 1.0  # terms may partly cancel
    shares = {title: mean.var() / total for title, mean in means.items()}
    worth = sorted((title for title in shares if shares[title] > LEAST_SHARE), key=lambda title: -shares[title])
    yield from (f"{title}: {shares[title]:.1%} of the variance" for title in worth)
    if not worth:
        yield "no trend, cycle or memory: the best guess is the mean"


def _of_a_map(fitted: FittedGP) -> Iterator[str]:
    found, unit = fitted.hyperparameters, " km" if fitted.columns.geographic else ""
    for term in (name.removesuffix(".nu") for name in found if name.endswith(".nu")):
        share = found[f"{term}.variance"] / fitted.posterior.process.scales.y_std**2
        if term == "matern52" or share < 10 * LEAST_SHARE:  # the covariates', or too small
            continue
        if f"{term}.angle" in found:
            along, across, angle = (
                found[f"{term}.{key}"] for key in ("lengthscale.along", "lengthscale.across", "angle")
            )
            angle = (angle if along >= across else angle + 90) % 180
            first = "east" if unit else fitted.columns.x[0]
            longer, shorter = rounded(max(along, across)), rounded(min(along, across))
            reach = f"{longer}{unit} at {angle:.0f}° from {first}, and {shorter} across"
        else:
            reach = f"{rounded(found[f'{term}.lengthscale'])}{unit} in every direction"
        yield f"variation over about {reach}, {_roughness(found[f'{term}.nu'])}"


def _of_columns(fitted: Fitted, dims: list[int]) -> Iterator[str]:
    """By the variance that each takes part in."""
    names = [fitted.columns.described[dim].name for dim in dims]
    shares = dict(zip(names, relevance(fitted.sketch, dims) / (fitted.training.rows.y.var() or 1.0), strict=True))
    matter = sorted((name for name in names if shares[name] > LEAST_SHARE), key=lambda name: -shares[name])
    if matter:
        yield f"what matters: {in_turn([f'{name} ({min(shares[name], 1):.1%})' for name in matter], 15)}"
    if idle := [name for name in names if name not in matter]:
        yield f"little or no effect: {in_turn(idle, 8)}"


def findings_of(fitted: FittedGP, calibrated: Fitted) -> tuple[str, ...]:
    columns, lines = fitted.columns, list[str]()
    placed = columns.is_series or fitted.training.is_spatial
    if placed:
        lines += _of_a_series(fitted) if columns.is_series else _of_a_map(fitted)
    # Two inputs that only look like a map may not both matter.
    if dims := list(
        range(len(columns.x) if columns.is_series or (placed and columns.geographic) else 0, len(columns.described))
    ):
        lines += _of_columns(calibrated, dims)
    found, warp = fitted.hyperparameters, fitted.posterior.process.parts.warp
    if warp:
        floor = ", and never below zero (model.warp=none allows that)" if warp.floor == 0 else ""
        lines.append(
            f"the target is modelled at the power {found.get(POWER, warp.power[0]):.2f} (0 is its logarithm){floor}"
        )
    return (*lines, f"noise of about {rounded(found['noise_std'], 2)}{' on that scale' if warp else ''}")
