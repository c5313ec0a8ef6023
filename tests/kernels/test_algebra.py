"""Sums, products, columns and formulas."""

import gpytorch
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.gaussian_process import kernels as sk

import kernelgap as kg
from helpers import gram, on_data, tides, wave
from kernelgap.inference import Lengthscale, Optimize
from kernelgap.kernels import FKL, RBF, Linear, Matern, Periodic, Sum, from_formula
from kernelgap.models import GP

ALL = kg.Holdout("none")


def test_an_expression_is_scikit_learns():
    x = np.random.default_rng(0).normal(size=(9, 1))
    ours = Matern(1.5, 0.7, 2.0) + Periodic(1.3, 0.8, 3.0) * RBF(2.0, 0.5) + Linear(0.4)
    theirs = 2 * sk.Matern(0.7, nu=1.5) + 1.5 * sk.ExpSineSquared(0.8, 1.3) * sk.RBF(2.0) + 0.4 * sk.DotProduct(0)
    np.testing.assert_allclose(gram(on_data(ours, x, x[:, 0]), x), theirs(x - x.mean()))


def test_an_operator_gives_the_fit_of_a_named_sum():
    data = kg.from_frame(tides(120))
    by_operator, by_name = (kg.fit(data, each) for each in (RBF() + Periodic(), Sum(a=RBF(), b=Periodic())))
    assert kg.score(by_operator, data) == pytest.approx(kg.score(by_name, data))
    assert by_operator.hyperparameters["periodic.period"] == pytest.approx(4 * np.pi, rel=0.01)
    assert kg.score(by_operator, data)["rmse_ood"] < 0.13


@pytest.mark.parametrize(
    ("formula", "free"),
    [
        ("periodic * matern12", ["periodic.variance"]),
        ("periodic(variance=2) * matern12", ["matern12.variance"]),
        ("rbf * rbf(variance={low: 1, high: 2})", ["rbf_2.variance"]),
        ("periodic * (rbf + matern12)", ["rbf.variance", "matern12.variance"]),
        ("matern12 + periodic * matern12 * linear", ["matern12.variance", "periodic.variance"]),
    ],
)
def test_a_product_infers_one_variance(formula, free):
    declared = from_formula(formula).hyperparameters
    assert [name for name, each in declared.items() if name.endswith("variance") and not each.held] == free


def test_like_terms_part():
    x = np.linspace(0, 30, 200)
    y = 3 * np.sin(x / 4) + 0.5 * np.sin(3 * x) + 0.05 * np.random.default_rng(0).standard_normal(200)
    found = kg.fit(kg.from_frame({"x": x, "y": y}, holdout=ALL), Sum(values=RBF(), b=RBF())).hyperparameters
    short, long = sorted([found["values.lengthscale"], found["b.lengthscale"]])
    assert long > 4 * short


def test_a_subclass_with_its_own_profile_gets_its_own_likelihood():
    class Cauchy(Matern):
        def profile(self, r, values):
            return 1 / (1 + r**2)

    data = wave(400)
    auto, dense = (kg.fit(data, Cauchy(1.5, 1.0, 1.0), GP(0.0, 0.2, solver)) for solver in ("auto", "dense"))
    assert auto.log_evidence() == dense.log_evidence()


def test_nothing_that_is_said_of_a_kernel_is_ignored():
    data = wave()
    with pytest.raises(kg.KernelgapError, match=r"cannot be changed.*RBF\(lengthscale=50\)"):
        RBF().lengthscale = 50
    tight = kg.Inferred(median=0.2, spread=0.001)
    assert kg.fit(data, RBF(tight)).hyperparameters["lengthscale"] == pytest.approx(0.2, rel=0.01)
    prior = gpytorch.kernels.RBFKernel(lengthscale_prior=gpytorch.priors.GammaPrior(2, 2))
    for make in (
        lambda: kg.fit(data, prior),
        lambda: kg.fit(data, RBF(tight), inference=Lengthscale()),
        lambda: FKL() + FKL(),
    ):
        with pytest.raises(kg.KernelgapError, match=r"prior|Only one term"):
            make()
    assert "lengthscale" in kg.fit(wave(dims=2), gpytorch.kernels.RBFKernel(ard_num_dims=1)).hyperparameters
    assert RBF(1.0, 2.0)(torch.zeros(1)).item() == 2


@pytest.mark.parametrize(
    ("formula", "place", "problem"),
    [
        ("matern32 + + rbf", 11, "expected a kernel"),
        ("matern23 + rbf", 0, "Did you mean matern"),
        ("rbf + periodic(perod=7)", 15, "Did you mean period"),
        ("periodic(period=7", 17, "not the end"),
        ("rbf periodic", 4, "expected '+' or '*'"),
        ("rbf * periodic(period=-7)", 6, "period must be a positive"),
        ("rbf(lengthscale=__import__('os'))", 16, "expected a number"),
        ("matern12(nu=2)", 9, "matern12 has no nu"),
        ("", 0, "expected a kernel"),
    ],
)
def test_a_malformed_formula_is_pointed_at(formula, place, problem):
    with pytest.raises(kg.KernelgapError) as raised:
        from_formula(formula)
    message, text, caret = str(raised.value).split("\n")
    assert (problem in message, text, caret) == (True, f"  {formula}", " " * (place + 2) + "^")


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(0, 10, (150, 3)), columns=["lon", "lat", "height (m)"])
    table["soil"] = rng.choice(["clay", "peat", "sand"], 150)
    signal = (
        np.sin(table["lon"] / 2) + 0.3 * table["height (m)"] + table["soil"].map({"clay": 0, "peat": 2, "sand": -1})
    )
    return table.assign(y=signal + 0.1 * rng.standard_normal(150))


def test_columns_by_name_and_each_terms_share(survey):
    data = kg.from_frame(survey, ["lon", "lat"], "y", covariates=["height (m)", "soil"], holdout=ALL)
    fitted = kg.fit(data, "matern52(LON, lat) + linear('height (m)') + category(soil, rank=0)", inference=Optimize())
    assert fitted.hyperparameters["matern52.lengthscale.lat"] > 5 * fitted.hyperparameters["matern52.lengthscale.lon"]
    parts = {name: each.mean for name, (_, each) in fitted.components(data.rows).items()}
    assert np.polyfit(survey["height (m)"], parts["linear"], 1)[0] == pytest.approx(0.3, abs=0.01)
    np.testing.assert_allclose(sum(parts.values()) + fitted.hyperparameters["mean"], fitted.predict(survey)["mean"])
    for formula, message in (("rbf(depth)", "no input or covariate"), ("rbf(soil)", r"Use category\(soil\)")):
        with pytest.raises(kg.KernelgapError, match=message):
            kg.fit(data, formula)


def test_covariates_enter_the_mean_by_generalised_least_squares(survey):
    data = kg.from_frame(survey, "lon", "y", covariates=["height (m)", "soil"], holdout=ALL)
    found = kg.fit(data, RBF(3.0, 1.0), GP(noise_std=0.1)).summary()
    basis = pd.get_dummies(survey[["height (m)", "soil"]], prefix_sep=".", dtype=float).add_prefix("coefficient.")
    basis = basis[basis.columns.intersection(found.index)].assign(one=1.0)
    weighted = np.linalg.solve(gram(RBF(3.0, 1.0), survey["lon"]) + 0.01 * np.eye(150), basis)
    covariance = np.linalg.inv(weighted.T @ basis)
    found = found.loc[basis.columns[:-1]]
    np.testing.assert_allclose(found["estimate"], (covariance @ weighted.T @ survey["y"])[:-1], rtol=1e-6)
    np.testing.assert_allclose(
        found["upper"] - found["estimate"], 1.959964 * covariance.diagonal()[:-1] ** 0.5, rtol=1e-5
    )


@pytest.mark.parametrize(
    ("x", "covariates", "kernel"),
    [
        ("lon", ["height (m)", "soil"], RBF()),
        (["lon", "height (m)", "soil"], None, RBF()),
        ("lon", ["height (m)", "soil"], "rbf + linear('height (m)') + category"),
    ],
)
def test_a_new_label_or_a_missing_covariate_widens_the_interval(survey, x, covariates, kernel, tmp_path):
    fitted = kg.fit(kg.from_frame(survey, x, "y", covariates=covariates, holdout=ALL), kernel)
    known, new = (fitted.predict(each) for each in (survey, survey.assign(soil="loam")))
    assert (known["mean"] - survey["y"]).std() < 0.12
    assert new["std"].mean() > 3 * known["std"].mean()
    if covariates:
        blind = fitted.predict(survey.assign(**{"height (m)": np.nan}))
        assert survey["y"].between(blind["lower"], blind["upper"]).mean() > 0.95
        assert blind["std"].mean() == pytest.approx(0.3 * survey["height (m)"].std(), rel=0.15)
    fitted.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(kg.load(tmp_path / "model.npz").predict(survey), known)


def test_a_category_learns_that_two_labels_are_opposed():
    t = np.tile(np.linspace(0, 10, 40), 2)
    table = pd.DataFrame({"t": t, "side": np.repeat([1, 2], 40), "y": np.sin(t) * np.repeat([1, -1], 40)})
    table["y"] += 0.05 * np.random.default_rng(0).standard_normal(80)
    table["split"] = np.where((table["side"] == 2) & (t > 6), "ood", "train")
    data = kg.from_frame(table, ["t", "side"], "y", split="split", categories="side")
    assert kg.score(kg.fit(data, "rbf(t) * category(side)"), data)["rmse_ood"] < 0.15
