import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from helpers import wave
from kernelgap import Inferred, KernelgapError, fit, from_frame, load, score
from kernelgap.data import Dataset, gap
from kernelgap.inference import AutoInference, Lengthscale, Optimize
from kernelgap.kernels import RBF, Matern, Periodic, QuasiPeriodic, Seasonal
from kernelgap.models import GP
from kernelgap.observations import Observations


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("seed", "dims"), [(0, 1), (1, 1), (2, 2), (3, 3)])
def test_optimum_is_no_worse_than_scikit_learns(seed, dims):
    data = wave(50, dims, seed)
    kernel = sk.ConstantKernel() * sk.Matern(np.ones(dims), nu=2.5) + sk.WhiteKernel()
    theirs = GaussianProcessRegressor(kernel, n_restarts_optimizer=5, random_state=0).fit(data.train.x, data.train.y)
    assert (
        fit(data, Matern(2.5), GP(0.0), Optimize()).log_evidence().item()
        >= theirs.log_marginal_likelihood_value_ - 1e-3
    )


def test_a_long_series_recovers_its_hyperparameters():
    data = gap(Matern(1.5, 0.002, 4.0), n_train=40_000, n_id=0, n_ood=0, gap=0.0, noise_std=0.3)
    found = fit(data, Matern(1.5), inference=Optimize()).hyperparameters
    assert [found[name] for name in ("lengthscale", "variance", "noise_std")] == pytest.approx(
        [0.002, 4.0, 0.3], rel=0.15
    )


def test_bounds_hold_and_a_fit_that_ends_on_one_says_so():
    posterior = fit(wave(), RBF(Inferred(low=0.1, high=0.3)), inference=Optimize())
    assert posterior.hyperparameters["lengthscale"] == pytest.approx(0.3)
    assert posterior.notes == (
        "lengthscale ended on its upper bound, and the data ask for one beyond it: move the bound",
    )
    line = Dataset(Observations.of(range(30), np.arange(30.0)), np.zeros(30, int))
    healthy = fit(line, Matern(), inference=Optimize())
    assert (healthy.diagnostics["on_bound"] > 0, healthy.notes) == (True, ())


@pytest.mark.parametrize("kernel", [Periodic(), QuasiPeriodic(), Seasonal()])
def test_periods_are_found_among_many_cycles(kernel):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 300, 150)
    y = np.sin(2 * np.pi * x / 11.3) + 0.5 * np.sin(4 * np.pi * x / 11.3 + 1) + rng.normal(0, 0.2, 150)
    assert fit(Dataset(Observations.of(x, y), np.zeros(150, int)), kernel, inference=Optimize()).hyperparameters[
        "period"
    ] == pytest.approx(11.3, rel=0.005)


def test_grid_is_the_papers_and_takes_the_generators_mean_and_variance():
    data = gap(seed=1)
    posterior = fit(data, Matern(1.5), GP(noise_std=0.01), Lengthscale(id_curves=True))
    curve, span = posterior.curve, np.ptp(data.train.x)
    np.testing.assert_allclose(curve["lengthscale"], np.geomspace(span / 200, 50 * span, 100))
    assert score(posterior, data)["nlml_train"] == pytest.approx(curve["nlml_train"].min())
    alone = score(fit(data, Matern(1.5, curve["lengthscale"][30], 1.0), GP(0.0, 0.01)), data)
    assert curve.iloc[30][["nlml_ood", "diag_nlml_ood", "rmse_id"]].tolist() == pytest.approx(
        [alone[name] for name in ("nlml_ood", "diag_nlml_ood", "rmse_id")]
    )
    assert not posterior.tags.get("saw_test_data")


def test_grid_on_real_data_takes_the_training_moments_and_optimises_the_noise():
    data = wave()
    curve = fit(data, RBF(), GP(), Lengthscale(10)).curve
    assert [*curve["mean"], *curve["variance"]] == pytest.approx([data.train.y.mean()] * 10 + [data.train.y.var()] * 10)
    alone = fit(data, RBF(curve["lengthscale"][4], data.train.y.var()), GP(data.train.y.mean()), Optimize())
    assert curve["noise_std"][4] == pytest.approx(alone.hyperparameters["noise_std"], rel=1e-3)


def test_selecting_by_a_test_metric_is_marked():
    data = gap()
    posterior = fit(data, RBF(), GP(noise_std=0.01), Lengthscale(select="rmse_ood"))
    assert posterior.tags.get("saw_test_data")
    assert score(posterior, data)["rmse_ood"] == pytest.approx(posterior.curve["rmse_ood"].min())
    with pytest.raises(KernelgapError, match="needs ood rows"):
        fit(gap(gap=0.0), RBF(), GP(), Lengthscale(select="rmse_ood"))


def test_intervals_are_as_wide_as_the_rows_that_were_fitted_allow(tmp_path):
    x = np.arange(4000.0)
    data = from_frame({"x": x, "y": np.sin(x / 20) + np.random.default_rng(0).normal(0, 0.3, 4000)})
    whole, part = (fit(data, Matern(1.5), inference=AutoInference(samples=1, rows=rows)) for rows in (None, 400))
    widths = [np.ptp(np.log(fitted.intervals()["noise_std"])) for fitted in (whole, part)]
    assert widths[1] / widths[0] == pytest.approx((len(data.train) / 400) ** 0.5, rel=0.3)
    part.save(tmp_path / "model.npz")
    np.testing.assert_allclose(load(tmp_path / "model.npz").summary(), part.summary(), rtol=1e-4)
