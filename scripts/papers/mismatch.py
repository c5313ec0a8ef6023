"""Figures 1 to 13 of Coker and Doshi-Velez, and the effect against the noise."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernelgap.plots import plot_lengthscale_curve
from kernelgap.plots.canvas import INK, PALETTE, PURPLE, log_scale, panels
from kernelgap.plots.series import draw_series
from papers.studies import curves, figure, fitted, legend_below, posteriors, runs, table

KERNELS = ["matern12", "matern32", "matern52", "rbf", "arccos1", "arccos2", "piecewise1", "piecewise2"]
COLOURS = dict(zip(KERNELS, PALETTE, strict=False))
CATEGORIES = ["nlml_id", "nlml_ood", "diag_nlml_ood", "rmse_ood"]
SETTINGS = {False: "others at their true values", True: "all hyperparameters optimised"}
REMEDIES = {
    "gp": "GP",
    "student_t": "Student-t",
    "plug_in_t": "plug-in t",
    "dct_snapped": "DCTGP, snapped",
    "dct": "DCTGP, continuous",
    "deep": "deep kernel",
}
OURS = {"matern": "learned nu", "matern_bayes": "learned nu, averaged"}


def standard(optimize_all: bool, **wanted: object) -> pd.DataFrame:
    """The seven mismatched kernels, with the lengthscale chosen by the training NLML."""
    return runs("mismatch", inference__optimize_all=optimize_all, **wanted).query("kernel != 'matern12'")


def oracle(optimize_all: bool, metric: str, **wanted: object) -> pd.DataFrame:
    return runs("mismatch_oracle", inference__optimize_all=optimize_all, inference__select=metric, **wanted)


def typical_seed() -> int:
    """The draw with RBF's median regret, so that the single examples are not picked for effect."""
    ordered = standard(False, kernel="rbf").sort_values("regret_ood")
    return ordered["seed"].iloc[len(ordered) // 2]


def remedies() -> pd.DataFrame:
    groups = {label: runs("mismatch_remedies", method=name) for name, label in REMEDIES.items()}
    groups |= {label: runs("remedies", method=name) for name, label in OURS.items()}
    return pd.concat(groups, names=["group"]).reset_index("group")


def quartiles(groups: pd.DataFrame, best: dict[str, pd.Series] | None = None) -> Figure:
    """Medians and quartiles over draws and kernels. One that is far off the scale is written at its edge."""
    names = ["fit.lengthscale", *CATEGORIES]
    _, each = panels(len(names), 5, 2.3, 0.7 + 0.3 * groups["group"].nunique())
    for axes, name in zip(each, names, strict=True):
        low, middle, high = (groups.groupby("group", sort=False)[name].quantile(q) for q in (0.25, 0.5, 0.75))
        places = np.arange(len(middle))
        axes.errorbar(
            middle, places, xerr=[middle - low, high - middle], fmt="o", color=PURPLE, label="median and quartiles"
        )
        if best and name in best:
            axes.axvline(best[name].median(), color=INK, label="best in category (median)")
        if name in ("fit.lengthscale", "rmse_ood"):
            log_scale(axes, "x")
        elif high.max() > (edge := low.min() + 8):
            axes.set_xlim(low.min() - 0.3, edge := min(edge, high[high < edge].max() + 1.5))
            for place in places[middle > edge]:
                axes.text(edge, place, f"{middle.iloc[place]:.0f} →", ha="right", va="bottom", color=PURPLE, fontsize=9)
        axes.set(xlabel=name.removeprefix("fit."), ylim=(len(middle) - 0.5, -0.7))
        axes.set_yticks(places, middle.index if axes is each[0] else [""] * len(middle))
    return legend_below(each[1])


def selection(optimize_all: bool) -> Figure:
    groups = {
        "by nlml_train": standard(optimize_all),
        "by diag_nlml_ood\n(sees test data)": oracle(optimize_all, "diag_nlml_ood"),
    }
    if optimize_all:
        groups = {"lengthscale alone": standard(False)} | groups
    whole = quartiles(
        pd.concat(groups, names=["group"]).reset_index("group"),
        {name: oracle(optimize_all, name)[name] for name in CATEGORIES},
    )
    whole.suptitle(f"Choosing the lengthscale, {SETTINGS[optimize_all]}", fontsize=11)
    return whole


def against_lengthscale(axes: Axes, found: pd.DataFrame, name: str, logarithmic: bool = False) -> None:
    """The median over draws, with a dot at the median lengthscale that training chooses."""
    medians = curves(found).groupby(["kernel", "step"])[["lengthscale", name]].median()
    log_scale(axes, "xy" if logarithmic else "x")
    for kernel in (each for each in KERNELS if each in medians.index):
        line, chosen = medians.loc[kernel], found.loc[found["kernel"] == kernel, "fit.lengthscale"].median()
        dot = np.abs(np.log(line["lengthscale"] / chosen)).argmin()
        axes.plot(
            line["lengthscale"],
            line[name],
            color=COLOURS[kernel],
            marker="o",
            markersize=5,
            markevery=[dot],
            label=kernel,
        )
    axes.set(xlabel="lengthscale", ylabel=name)
    if not logarithmic:
        axes.set_ylim(medians[name].min() - 0.15, medians[name].min() + 3.5)


def both_settings(study: str, name: str) -> Figure:
    _, each = panels(2, 2, 4.8, 3)
    for axes, (optimize_all, title) in zip(each, SETTINGS.items(), strict=True):
        against_lengthscale(axes, runs(study, inference__optimize_all=optimize_all), name)
        axes.set_title(title)
    return legend_below(each[0])


@figure("mismatch-01", "mismatch")
def reversion() -> Figure:
    found = {
        f"Matérn-5/2, {title}\nlengthscale {{lengthscale:.2g}}": standard(each, kernel="matern52", seed=typical_seed())
        for each, title in SETTINGS.items()
    }
    return posteriors(found)


@figure("mismatch-remedy", "mismatch", "remedies")
def remedy() -> Figure:
    titles = {"rbf_lengthscale": "RBF, lengthscale learned", "matern_bayes": "Matérn, smoothness learned and averaged"}
    whole = posteriors({title: runs("remedies", method=name, seed=typical_seed()) for name, title in titles.items()})
    whole.axes[1].sharey(whole.axes[0])
    return whole


@figure("mismatch-02", "mismatch_no_gap", "mismatch_too_long")
def in_distribution() -> Figure:
    learned = runs("mismatch_no_gap", kernel="rbf", seed=0, inference__optimize_all=False)
    return posteriors(
        {
            "RBF, lengthscale {lengthscale:.2g} (learned)": learned,
            "RBF, lengthscale 1": runs("mismatch_too_long", seed=0),
        }
    )


@figure("mismatch-03", "mismatch", "mismatch_oracle")
def one_dataset() -> Figure:
    _, (left, middle, right) = panels(3, 3, 4.3, 3.1)
    wanted = {"kernel": "matern52", "seed": typical_seed()}
    for axes, metric in ((left, "nlml_ood"), (right, "diag_nlml_ood")):
        draw_series(axes, *fitted(found := oracle(False, metric, **wanted)))
        axes.locator_params("x", nbins=5)
        axes.set_title(f"best {metric}: lengthscale {found['fit.lengthscale'].item():.2g}")
    plot_lengthscale_curve(table(standard(False, **wanted)["run_id"].item(), "lengthscale.csv"), axes=middle)
    middle.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return legend_below(left)


figure("mismatch-04", "mismatch", "mismatch_oracle")(lambda: selection(False))
figure("mismatch-05", "mismatch", "mismatch_oracle")(lambda: selection(True))


def modes() -> tuple[pd.DataFrame, pd.DataFrame]:
    """By seed, the runs with the best RMSE among short lengthscales and among long ones."""
    found = runs("mismatch_modes").set_index("seed", drop=False).sort_index()
    short = found["kernel.lengthscale.high"].notna()
    return found[short], found[~short]


@figure("mismatch-06", "mismatch_modes")
def two_modes() -> Figure:
    short, long = modes()
    apart = long["fit.lengthscale"] > 3 * short["fit.lengthscale"]
    seed = np.abs(np.log(short["rmse_ood"] / long["rmse_ood"]))[apart].idxmin()
    pair = (short.loc[[seed]], long.loc[[seed]])
    return posteriors(
        {f"RBF, lengthscale {{lengthscale:.2g}}: RMSE {each['rmse_ood'].item():.3f}": each for each in pair}
    )


figure("mismatch-07", "mismatch_remedies", "remedies")(lambda: quartiles(remedies()))


@figure("mismatch-08", "mismatch_no_gap")
def variance() -> Figure:
    _, (axes,) = panels(1, 1, 9, 3.2)
    against_lengthscale(axes, runs("mismatch_no_gap", inference__optimize_all=True), "variance", logarithmic=True)
    axes.set_ylabel("optimal variance")
    return legend_below(axes)


figure("mismatch-09", "mismatch_no_gap")(lambda: both_settings("mismatch_no_gap", "nlml_id"))


@figure("mismatch-10", "mismatch_smoother_truth")
def smoother_truth() -> Figure:
    _, (axes,) = panels(1, 1, 7, 3.2)
    against_lengthscale(axes, runs("mismatch_smoother_truth"), "nlml_id")
    axes.axvline(1, color=INK, linewidth=0.8, linestyle=":", label="true lengthscale")
    axes.set_title("Truth: Matérn-3/2")
    return legend_below(axes)


figure("mismatch-11", "mismatch")(lambda: both_settings("mismatch", "nlml_ood"))


@figure("mismatch-12", "mismatch")
def rmse_by_class() -> Figure:
    _, each = panels(3, 3, 3.4, 2.8)
    for axes, kernels in zip(each, (KERNELS[1:4], KERNELS[4:6], KERNELS[6:]), strict=True):
        against_lengthscale(
            axes,
            standard(False).query("kernel in @kernels", local_dict={"kernels": kernels}),
            "rmse_ood",
            logarithmic=True,
        )
        axes.set_ylim(0.03, 1.2)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, columnspacing=0.8, handlelength=1.2)
    return each[0].get_figure(root=True)


@figure("mismatch-13", "mismatch", "mismatch_oracle")
def best_rmse() -> Figure:
    found = oracle(False, "rmse_ood", kernel="matern52", seed=typical_seed())
    return posteriors({"Matérn-5/2, best rmse_ood: lengthscale {lengthscale:.2g}": found}, width=7.5)


@figure("mismatch-noise", "mismatch_noise")
def noise() -> Figure:
    _, (axes,) = panels(1, 1, 7, 3)
    found = runs("mismatch_noise").astype({"dataset.noise_std": float})
    log_scale(axes, "x")
    sns.lineplot(
        found, x="dataset.noise_std", y="regret_ood", hue="kernel", palette=COLOURS, errorbar="se", marker="o", ax=axes
    )
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set(
        xlabel="noise standard deviation (the paper prints 0.316; its code uses 0.01)",
        ylabel="regret_ood, mean and s.e.",
    )
    return axes.get_figure(root=True)
