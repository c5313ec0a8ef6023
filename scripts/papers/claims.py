"""What the runs say of each claim. Errors are standard errors over draws, with kernels averaged within a draw."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.signal import find_peaks

from papers import fkl
from papers.mismatch import modes, oracle, remedies, standard
from papers.studies import curves, runs, table

TRUE_PEAKS, PEAK_TOLERANCE = (0.2, 0.9), 0.03


def by_draw(found: pd.DataFrame, name: str) -> pd.Series:
    values = np.log10(found[name]) if name == "fit.lengthscale" else found[name]
    return values.groupby(found["seed"]).mean()


def estimate(values: pd.Series) -> str:
    return f"{values.mean():.4g}" + (f" ± {values.sem():.2g}" if len(values) > 1 else "")


def line(label: str, found: pd.DataFrame, names: str, less: pd.DataFrame | None = None) -> str:
    """With `less`, paired differences. Lengthscales are in decades."""
    cells = (
        f"{name} {estimate(by_draw(found, name) - (0 if less is None else by_draw(less, name)))}"
        for name in names.split()
    )
    return f"{label}: {', '.join(cells)}"


def of_mismatch() -> Iterator[str]:
    shown = "fit.lengthscale nlml_id nlml_ood diag_nlml_ood rmse_ood"
    no_gap = runs("mismatch_no_gap", kernel="rbf", inference__optimize_all=False)
    yield line("No gap, RBF", no_gap, "fit.lengthscale nlml_id")
    yield line("No gap, RBF at lengthscale 1, less the above", runs("mismatch_too_long"), "nlml_id", no_gap)
    yield line(
        "No gap, Matérn-1/2", runs("mismatch_no_gap", kernel="matern12", inference__optimize_all=False), "nlml_id"
    )
    yield line("Matérn-1/2", runs("mismatch", kernel="matern12", inference__optimize_all=False), shown)
    yield line("Lengthscale alone", standard(False), f"{shown} regret_ood")
    yield f"RBF's median lengthscale: {standard(False, kernel='rbf')['fit.lengthscale'].median():.3g}"
    for metric in ("nlml_ood", "diag_nlml_ood"):
        yield line(f"Chosen by {metric}, less by training", oracle(False, metric), shown, standard(False))
    yield line("All hyperparameters, less lengthscale alone", standard(True), shown, standard(False))
    yield line("All hyperparameters", standard(True), "regret_ood")
    short, long = modes()
    yield f"Best RMSE is at a short lengthscale in {(short['rmse_ood'] < long['rmse_ood']).sum()} of {len(short)} draws"
    for name, found in remedies().groupby("group", sort=False):
        yield line(f"{name}, less the GP", found, shown, runs("mismatch_remedies", method="gp"))
        yield f"  medians: {found[['regret_ood', 'fit.lengthscale']].median().round(3).to_dict()}"
    yield line(
        "Student-t, less plug-in t",
        runs("mismatch_remedies", method="student_t"),
        "diag_nlml_ood",
        runs("mismatch_remedies", method="plug_in_t"),
    )
    deep = runs("mismatch_remedies", method="deep").groupby("kernel")["regret_ood"]
    yield f"Deep kernels' mean regret: {deep.mean().round(2).to_dict()}"
    grid = curves(runs("mismatch_no_gap", inference__optimize_all=True))
    slopes = grid.groupby(["kernel", "seed"]).apply(
        lambda each: np.polyfit(np.log(each["lengthscale"]), np.log(each["variance"]), 1)[0]
    )
    yield "Slope of log optimal variance on log lengthscale: " + ", ".join(
        f"{kernel} {estimate(each)}" for kernel, each in slopes.groupby("kernel")
    )
    for kernel, found in runs("mismatch_smoother_truth").groupby("kernel"):
        yield line(f"Matérn-3/2 truth, {kernel}", found, "fit.lengthscale")
    for noise, found in runs("mismatch_noise", kernel="rbf").groupby("dataset.noise_std"):
        yield line(f"RBF at noise {noise}", found, "regret_ood")
    yield f"Decay rates: {runs('eigenspectra').set_index('kernel')['fit.decay_rate'].round(2).to_dict()}"
    by_tau = runs("eigenspectra_dct").set_index("fit.tau")["fit.decay_rate"]
    yield f"Decay rates by tau: {by_tau.round(2).sort_index().to_dict()}"
    for key, found in runs("eigenspectra_deep").groupby(["kernel", "model.widths"]):
        yield line(f"Deep {' '.join(key)}", found, "fit.decay_rate")


def peak_error(spectrum: pd.DataFrame) -> float:
    """How far the two highest peaks lie from the true ones."""
    peaks = spectrum.iloc[find_peaks(np.r_[0, spectrum["density"]])[0] - 1]
    return np.abs(np.sort(peaks.nlargest(2, "density")["frequency"]) - TRUE_PEAKS).max()


def of_fkl(with_precipitation: bool) -> Iterator[str]:
    errors = np.array([peak_error(table(run_id, "spectrum.csv")) for run_id in runs("recovery")["run_id"]])
    yield f"Both peaks within {PEAK_TOLERANCE} in {(errors <= PEAK_TOLERANCE).sum()} of {len(errors)} draws"
    shown = "rmse_ood diag_nlml_ood coverage_ood"
    for dataset in fkl.DATASETS:
        for kernel in fkl.METHODS:
            yield line(f"{dataset}, {kernel}", runs("extrapolation", dataset=dataset, kernel=kernel), shown)
    if with_precipitation:
        latest = runs("precipitation").drop_duplicates("method", keep="last").set_index("method")
        stations = {name: table(run_id, "tasks.csv")["rmse_ood"] for name, run_id in latest["run_id"].items()}
        for name in latest.index:
            yield line(f"precipitation, {name}", latest.loc[[name]], shown)
            yield f"  less fkl, by station: rmse_ood {estimate(stations[name] - stations['fkl'])}"
