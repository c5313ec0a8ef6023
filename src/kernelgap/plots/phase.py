"""The data folded at each period."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from kernelgap.data import Dataset
from kernelgap.methods import Fitted
from kernelgap.observations import Array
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
    if not (periods := list(fitted.periods().items())[:MAX_CYCLES]):
        return None
    own = np.random.default_rng(0).permutation(np.flatnonzero(data.rows.task == 0))[:MAX_ROWS]
    rows, train = data.rows[own], data.train[data.train.task == 0]
    middle = train[np.full(PHASES, _best_covered(train.x[:, 0], max(period for _, period in periods)))]
    start, phases = middle.x[0, 0], np.linspace(-0.5, 0.5, PHASES)
    figure, all_axes = panels(len(periods), 1, 8, 3.4 if len(periods) == 1 else 2.6)
    for axes, (name, period) in zip(all_axes, periods, strict=True):
        cycle = replace(middle, x=start + period * phases[:, None], y_err=np.full(PHASES, np.median(rows.y_err)))
        both = rows + cycle
        results, terms = fitted.results(both)[CURVE], fitted.components(both)
        others = results["mean"].to_numpy() - terms[name][1].mean if name in terms else np.zeros(len(both))
        draw_band(axes, phases, results.sub(others, axis=0)[len(rows) :], 1.6)
        folded = ((rows.x[:, 0] - start) / period + 0.5) % 1 - 0.5
        draw_rows(axes, folded, rows.y - others[: len(rows)], rows.y_err, data.split[own])
        unit = " days" if data.columns.dates[0] else ""
        axes.set(
            xlabel="phase", ylabel=data.columns.y + (", less other terms" if name in terms else ""), xlim=(-0.5, 0.5)
        )
        axes.set_title(f"{name}: period {period:.7g}{unit}; the fit is of one cycle", loc="left", fontsize=10)
    legible(figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5))
    figure.suptitle(title, fontsize=11)
    return figure
