"""Figures 14 to 18 of Coker and Doshi-Velez."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from kernelgap.plots import plot_eigenspectra
from kernelgap.plots.canvas import INK, log_scale, panels
from papers.mismatch import COLOURS, KERNELS
from papers.studies import figure, legend_below, runs, table


def spectrum(found: pd.DataFrame) -> np.ndarray:
    return table(found["run_id"].iloc[-1], "eigenspectrum.csv")["eigenvalue"].to_numpy()


@figure("mismatch-14", "eigenspectra")
def of_kernels() -> Figure:
    return plot_eigenspectra({kernel: spectrum(runs("eigenspectra", kernel=kernel)) for kernel in KERNELS})


@figure("mismatch-15", "eigenspectra")
def rates() -> Figure:
    whole, (axes,) = panels(1, 1, 7, 2.6)
    rate = runs("eigenspectra").set_index("kernel")["fit.decay_rate"].sort_values(ascending=False)
    axes.bar_label(axes.barh(rate.index, rate, color=rate.index.map(COLOURS)), fmt="%.1f", padding=3)
    axes.set_xlabel("decay rate (RBF decays faster than any power)")
    return whole


@figure("mismatch-16", "eigenspectra_dct")
def across_tau() -> Figure:
    found = runs("eigenspectra_dct").sort_values("fit.tau")
    return plot_eigenspectra(
        {f"tau {tau:g}": spectrum(each) for tau, each in found.groupby("fit.tau")}, "DCTGP on Matérn-3/2"
    )


@figure("mismatch-17", "eigenspectra", "eigenspectra_deep")
def across_widths() -> Figure:
    found = {
        f"width {width}": runs("eigenspectra_deep", kernel="matern32", seed=0, model__widths=[width])
        for width in (10, 200, 1000)
    }
    found["no network"] = runs("eigenspectra", kernel="matern32")
    return plot_eigenspectra({name: spectrum(each) for name, each in found.items()}, "Deep Matérn-3/2, random weights")


@figure("mismatch-18", "eigenspectra", "eigenspectra_deep")
def across_weights() -> Figure:
    _, (axes,) = panels(1, 1, 7.5, 3.4)
    log_scale(axes, "xy")
    for kernel in KERNELS[:2]:
        drawn = [
            spectrum(each) for _, each in runs("eigenspectra_deep", kernel=kernel, model__widths=[200]).groupby("seed")
        ]
        for number, each in enumerate(drawn):
            axes.plot(
                np.arange(1, 100),
                each[:99] / each[0],
                color=COLOURS[kernel],
                alpha=0.5,
                linewidth=1,
                label="_" if number else f"deep {kernel}",
            )
        plain = spectrum(runs("eigenspectra", kernel=kernel))
        axes.plot(np.arange(1, 100), plain[:99] / plain[0], ":", color=INK, label="no network" * (kernel == KERNELS[1]))
    axes.set(xlabel="index", ylabel="eigenvalue / largest", title="Ten draws of the weights")
    return legend_below(axes)
