"""The data folded at each period."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from kernelgap.data import Dataset
from kernelgap.evaluation.predictions import outliers_of
from kernelgap.methods import Fitted
from kernelgap.observations import Array, Observations
from kernelgap.plots.canvas import legible, panels, styled
from kernelgap.plots.series import CURVE, draw_band, draw_rows

MAX_ROWS = 3000
MAX_CYCLES = 4
PHASES = 300


def _best_covered(x: Array, period: float) -> int:
    """The middle one of the rows that have the most others within a period."""
    line = np.sort(x)
    around = np.searchsorted(line, x + period) - np.searchsorted(line, x - period)
    best = np.flatnonzero(around >= 0.95 * around.max())
    return best[np.argsort(x[best])[len(best) // 2]]


@styled
def plot_phase(fitted: Fitted, data: Dataset, title: str = "") -> Figure | None:
    """The first task's rows by phase, less what the other terms explain, and one cycle of the fit. None without one.

    >>> len(plot_phase(kg.fit(data, Periodic() + Linear()), data).axes)
    1
    """
    terms_of: dict[float, list[str]] = defaultdict(list)
    for name, period in fitted.periods().items():
        terms_of[period].append(name)
    if not (periods := list(terms_of)[:MAX_CYCLES]):
        return None
    own = np.setdiff1d(np.flatnonzero(data.rows.task == 0), outliers_of(fitted, data))
    own = np.random.default_rng(0).permutation(own)[:MAX_ROWS]
    rows, train = data.rows[own], data.train[data.train.task == 0]
    middle = train[np.full(PHASES, _best_covered(train.x[:, 0], max(periods)))]
    middle = replace(middle, y_err=np.full(PHASES, np.median(rows.y_err)))
    start, phases = middle.x[0, 0], np.linspace(-0.5, 0.5, PHASES)
    every = Observations.joined([rows, *(replace(middle, x=start + period * phases[:, None]) for period in periods)])
    terms, shown = fitted.components(every), fitted.on_own_scale(rows)
    results = fitted.results(every)[CURVE].apply(lambda y: fitted.on_own_scale(replace(every, y=y.to_numpy())).y)
    figure, all_axes = panels(len(periods), 1, 8, 3.4 if len(periods) == 1 else 2.6)
    for number, (axes, period) in enumerate(zip(all_axes, periods, strict=True)):
        cycle = [terms[name][1].mean for name in terms_of[period] if name in terms]
        others = results["mean"].to_numpy() - sum(cycle) if cycle else np.zeros(len(every))
        draw_band(axes, phases, results.sub(others, axis=0)[len(rows) + number * PHASES :][:PHASES], 1.6)
        folded = ((rows.x[:, 0] - start) / period + 0.5) % 1 - 0.5
        draw_rows(axes, folded, shown.y - others[: len(rows)], shown.y_err, data.split[own])
        axes.set(
            xlabel="phase", ylabel=data.columns.y if shown is rows else f"warped {data.columns.y}", xlim=(-0.5, 0.5)
        )
        unit, less = " (days)" if data.columns.dates[0] else "", ", less the other terms" if cycle else ""
        axes.set_title(f"period {period:.7g}{unit}{less}; the fit is of one cycle", loc="left", fontsize=10)
    legible(figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5))
    figure.suptitle(title, fontsize=11)
    return figure
