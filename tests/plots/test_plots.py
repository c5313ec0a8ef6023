from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.dates import num2date

from helpers import tides, wave
from kernelgap import Holdout, fit, from_frame, plot_posterior
from kernelgap.data import gap
from kernelgap.evaluation.predictions import predictions
from kernelgap.inference import Optimize
from kernelgap.kernels import RBF, Matern, Periodic, SpectralMixture
from kernelgap.models import GP
from kernelgap.plots import figures_of, plot_phase, png


def figures(data, kernel):
    fitted = fit(data, kernel, inference=Optimize())
    return figures_of(fitted, data, predictions(fitted, data), "title")


def test_the_posterior_figure_draws_what_was_predicted():
    data = gap()
    posterior = fit(data, RBF())
    (axes,) = plot_posterior(posterior, data).axes
    assert [each.get_text() for each in axes.get_legend().get_texts()] == [
        "gap",
        "posterior mean",
        "95% band",
        "true model",
        "ID",
        "OOD",
        "training",
    ]
    x, mean = axes.lines[0].get_data()
    np.testing.assert_allclose(mean, posterior.predict(x)["mean"])
    (shade,) = axes.patches
    assert shade.get_x() < data.ood.x.min() < data.ood.x.max() < shade.get_x() + shade.get_width()


def test_dates_stay_dates_and_a_dollar_is_no_formula():
    data = from_frame(tides().rename(columns={"level": r"$\price_ in $"}))
    figure = plot_posterior(fit(data, RBF()), data)
    assert png(figure).startswith(b"\x89PNG")
    assert (figure.axes[0].get_ylabel(), num2date(figure.axes[0].get_xlim()[1]).year) == (r"$\price_ in $", 2020)


def test_a_recycled_figure_shows_nothing_of_the_run_before():
    small = wave()
    large = replace(small, rows=replace(small.rows, x=1e3 * small.rows.x + 1e9, y=-1e6 * small.rows.y))
    first, _, again = (figures(each, RBF()) for each in (small, large, small))
    assert first == again


def test_many_tasks_and_inputs_get_a_sample_of_panels():
    data = wave(12, tasks=9)
    assert len(plot_posterior(fit(data, RBF()), data).axes) == 6
    data = wave(20, dims=2)
    assert set(figures(data, SpectralMixture(1))) == {"posterior.png", "spectrum.png", "map.png"}


def test_thinning_keeps_the_outliers():
    y = np.random.default_rng(0).standard_normal(50_000)
    y[[1234, 40_001]] = 90, -70
    data = from_frame(pd.DataFrame({"x": range(len(y)), "y": y}), holdout=Holdout("none"))
    posterior = fit(data, Matern(0.5, 1.0, 1.0), GP(noise_std=1.0))
    (markers,) = [line for line in plot_posterior(posterior, data).axes[0].lines if line.get_label() == "training"]
    assert len(markers.get_ydata()) <= 4000
    assert {90, -70} <= set(markers.get_ydata())


def test_a_sparse_star_gets_close_ups_error_bars_and_a_fold_that_lines_up():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 300, 100)
    table = pd.DataFrame({"t": t, "y": np.sin(2 * np.pi * t / 0.7) + rng.normal(0, 0.05, 100), "err": 0.05})
    data = from_frame(table, "t", "y", "err")
    fitted = fit(data, Periodic(0.7))
    whole, *close_ups = plot_posterior(fitted, data).axes
    assert len(close_ups) == 3
    assert all(np.ptp(axes.get_xlim()) < 10 for axes in close_ups)
    assert sum(len(bars.get_segments()) for bars in whole.collections if hasattr(bars, "get_segments")) == 100
    (folded,) = plot_phase(fitted, data).axes
    curve, *_, training = folded.lines
    assert np.abs(np.interp(training.get_xdata(), *curve.get_data()) - training.get_ydata()).max() < 0.2
