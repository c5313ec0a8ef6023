"""The mismatch paper's closing hypothesis: that depth lets a model adapt its smoothness apart from its lengthscale."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter

from kernelgap.plots.canvas import INK, PALETTE, panels
from papers.claims import estimate
from papers.studies import figure, legend_below, runs, table

TRUTHS = {"rough": 0.5, "smooth": 2.5}  # their nu
DEEP, PLAIN = ("ensemble", "bnn", "deep_gp"), ("rbf", "dct", "matern_bayes", "auto")
COLOURS = dict(zip((*DEEP, *PLAIN), (*PALETTE[:4], PALETTE[5], INK, PALETTE[7]), strict=True))
DEPTHS = (1, 2, 3, 4)
BIN = 0.1  # of distance, in units of x


def draws(truth: str, method: str, depth: int | None = None) -> pd.DataFrame:
    wanted = {"method__depth": depth} if depth else {}
    return runs("depth", dataset__truth__nu=TRUTHS[truth], method=method, **wanted).set_index("seed")


def by_distance(found: pd.DataFrame) -> pd.DataFrame:
    """Each draw's regret and coverage in each bin of distance."""
    rows = pd.concat(
        {seed: table(run_id, "predictions.csv") for seed, run_id in found["run_id"].items()}, names=["seed"]
    )
    rows = rows[rows["split"] == "ood"]
    scores = pd.DataFrame({"regret": rows["regret"], "coverage": rows["y"].between(rows["lower"], rows["upper"])})
    return scores.groupby(["seed", (rows["distance"] // BIN).clip(upper=4) * BIN + BIN / 2]).mean()


def _draw_by_distance(regret: Axes, coverage: Axes, truth: str) -> None:
    lines = [(name, depth) for name in DEEP for depth in (DEPTHS[0], DEPTHS[-1])] + [(name, None) for name in PLAIN]
    for name, depth in lines:
        bins = by_distance(draws(truth, name, depth)).groupby("distance")
        style = {"color": COLOURS[name], "linestyle": {None: ":", 1: "--"}.get(depth, "-"), "linewidth": 1.5}
        for axes, score in ((regret, "regret"), (coverage, "coverage")):
            mean, error = bins[score].mean(), bins[score].sem()
            axes.plot(mean, label=f"{name}, depth {depth}" if depth else name, **style)
            axes.fill_between(mean.index, mean - error, mean + error, color=COLOURS[name], alpha=0.1, linewidth=0)
    coverage.axhline(0.95, color=INK, linewidth=0.5)
    coverage.set(xlabel="distance from the data", ylabel="coverage", ylim=(0, 1.02))
    regret.set(xlabel="distance from the data")


def _draw_by_depth(axes: Axes, truth: str, metric: str) -> None:
    for place, name in enumerate(DEEP):
        values = [draws(truth, name, depth)[metric] for depth in DEPTHS]
        means, errors = ([statistic(each) for each in values] for statistic in (pd.Series.mean, pd.Series.sem))
        axes.errorbar(np.add(DEPTHS, 0.05 * (place - 1)), means, errors, fmt="o-", color=COLOURS[name], markersize=4)
    for name in PLAIN:
        axes.axhline(draws(truth, name)[metric].mean(), color=COLOURS[name], linestyle=":", linewidth=1.5)
    axes.set(xlabel="depth", xticks=DEPTHS)


@figure("depth", "depth", slow=True)
def across_depths() -> Figure:
    _, each = panels(8, 4, 3.0, 2.7)
    for truth, (regret, coverage, overall, decay) in zip(TRUTHS, (each[:4], each[4:]), strict=True):
        _draw_by_distance(regret, coverage, truth)
        _draw_by_depth(overall, truth, "regret_ood")
        _draw_by_depth(decay, truth, "fit.decay_rate")
        decay.set_ylabel("decay rate")
        for axes in (regret, overall):
            axes.set_yscale("symlog", linthresh=1, linscale=1.5)
            axes.yaxis.set_major_locator(FixedLocator([0, 0.5, 1, 3, 10, 30, 100]))
            axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axes.set(ylabel="regret", ylim=(-0.1, None))
        regret.set_title(f"{truth} truth", loc="left")
    return legend_below(each[0], columns=5)


def claims() -> Iterator[str]:
    """Errors are standard errors over draws, and differences are paired."""
    for truth in TRUTHS:
        best = draws(truth, "matern_bayes")["regret_ood"]
        for name, depth in [(name, None) for name in PLAIN] + [(name, depth) for name in DEEP for depth in DEPTHS]:
            found = draws(truth, name, depth)
            regret = found["regret_ood"]
            cells = [f"{len(found)} draws", f"regret {estimate(regret)} (median {regret.median():.2f})"]
            cells += [f"less matern_bayes {estimate(regret - best)}", f"coverage {found['coverage_ood'].mean():.2f}"]
            cells += [f"rmse {found['rmse_ood'].mean():.3f}", f"decay rate {estimate(found['fit.decay_rate'])}"]
            if depth:
                cells.append(f"less depth 1 {estimate(regret - draws(truth, name, 1)['regret_ood'])}")
                cells.append(
                    f"training rmse {found['rmse_train'].median():.3f}, at most {found['rmse_train'].max():.3f}"
                )
            if name == "bnn":
                cells.append(f"r_hat {found['r_hat'].median():.2f}, above 1.1 in {(found['r_hat'] > 1.1).sum()}")
                cells.append(f"regret of the others {estimate(regret[found['r_hat'] <= 1.1])}")
            yield f"{truth}, {name}{f' {depth}' if depth else ''}: {', '.join(cells)}"
