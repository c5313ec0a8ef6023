"""A fitted structure in plain lines."""

from collections.abc import Iterator

import numpy as np

from kernelgap.kernels import Sum
from kernelgap.kernels.columns import columns_named
from kernelgap.methods.fitted_gp import FittedGP, label_of
from kernelgap.methods.refining.spread import listed
from kernelgap.models.warp import POWER
from kernelgap.observations import CYCLES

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
        if columns := list(dict.fromkeys(set(columns_named(term)) - set(fitted.columns.x))):
            how = (
                "a linear"
                if name.startswith("linear")
                else "a cyclic"
                if term.parts.keys() != {"kernel"}
                else "a curved"
            )
            title = f"{how} effect of {listed(sorted(columns))}"
        elif period:
            title = _cycle(period, dates)
        elif name.startswith("linear"):
            title = f"a {'rising' if mean[rows.x[:, 0].argmax()] > mean[rows.x[:, 0].argmin()] else 'falling'} trend"
        else:
            length, nu = (found[f"{name}.{key}"] for key in ("lengthscale", "nu"))
            title = f"variation over about {_length(float(f'{length:.2g}'), dates)}, {_roughness(nu)}"
        means[title] = means.get(title, 0) + mean
    shares = {title: mean.var() / (y.var() or 1.0) for title, mean in means.items()}
    worth = sorted((title for title in shares if shares[title] > LEAST_SHARE), key=lambda title: -shares[title])
    yield from (f"{title}: {min(shares[title], 1):.1%} of the variance" for title in worth)
    if not worth:
        yield "no trend, cycle or memory: the best guess is the mean"


def _of_a_table(fitted: FittedGP) -> Iterator[str]:
    found, design = fitted.hyperparameters, fitted.design
    lengthscales = [value for name, value in found.items() if "matern.lengthscale" in name]
    names = list(dict.fromkeys(name for name in columns_named(design.kernel) if name not in fitted.columns.categories))
    if not lengthscales:
        return
    spans = dict(zip((column.name for column in design.described), np.ptp(design.known, axis=0), strict=True))
    turns = {name: spans.get(name, 0) / length for name, length in zip(names, lengthscales, strict=False)}
    matter = sorted((name for name in turns if turns[name] > 0.05 * max(turns.values())), key=lambda name: -turns[name])
    nu = next(value for name, value in found.items() if name.endswith(".nu"))
    yield f"a function of {listed(matter, 12) or 'nothing'}, {_roughness(nu)}"
    if idle := [column.name for column in design.described if not column.labels and column.name not in matter]:
        yield f"little or no effect of {listed(idle)}"


def findings_of(fitted: FittedGP) -> tuple[str, ...]:
    lines = list((_of_a_series if fitted.columns.is_series else _of_a_table)(fitted))
    found, warp = fitted.hyperparameters, fitted.posterior.process.parts.warp
    if slopes := [name.removeprefix("coefficient.") for name in found if name.startswith("coefficient.")]:
        lines.append(f"a coefficient for {listed(slopes)}")
    if warp:
        floor = ", and no value is below zero" if warp.floor == 0 else ""
        lines.append(f"y is modelled at the power {found.get(POWER, warp.power[0]):.2f} (0 is its logarithm){floor}")
    noise = found["noise_std"]
    return (*lines, f"noise of about {float(f'{noise:.2g}'):g}{' on that scale' if warp else ''}")
