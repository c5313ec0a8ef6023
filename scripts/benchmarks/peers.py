"""The peers' side of each library benchmark, written as their own documentation would have it."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.measure import Timing, timed
from benchmarks.problems import STAR_STARTS, regression, series

STARTS = 3


def scikit_learn(rows: int, dims: int) -> Timing:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    x, y = regression(rows, dims)
    kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(dims), nu=2.5) + kernels.WhiteKernel(0.1)

    def work() -> float:
        model = GaussianProcessRegressor(kernel, n_restarts_optimizer=STARTS - 1, random_state=0).fit(x, y)
        model.predict(x[:200] + 0.1, return_std=True)
        return -model.log_marginal_likelihood_value_ / rows

    return timed(work)


def _exact_gp(rows: int, dims: int, network: Any = None, device: str = "cpu") -> tuple[Any, Any]:
    """The model, and its training NLML as a function."""
    import gpytorch
    import torch

    gpytorch.settings.max_cholesky_size(10**6).__enter__()
    x, y = (torch.tensor(each, device=device) for each in regression(rows, dims))

    class Model(gpytorch.models.ExactGP):
        def __init__(self) -> None:
            super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
            self.network, self.mean = network or torch.nn.Identity(), gpytorch.means.ConstantMean()
            self.kernel = gpytorch.kernels.ScaleKernel(
                gpytorch.kernels.MaternKernel(2.5, ard_num_dims=2 if network else dims)
            )

        def forward(self, inputs: torch.Tensor) -> Any:
            return gpytorch.distributions.MultivariateNormal(self.mean(inputs), self.kernel(self.network(inputs)))

    model = Model().double().to(device)
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    return model, lambda: -likelihood(model(x), y)


def gpytorch_lbfgs(rows: int, dims: int, device: str = "cpu") -> Timing:
    import torch

    def descend(lengthscale: float) -> tuple[float, Any]:
        model, nlml = _exact_gp(rows, dims, device=device)
        model.kernel.base_kernel.lengthscale, model.likelihood.noise = lengthscale, 0.1
        optimiser = torch.optim.LBFGS(
            model.parameters(), max_iter=200, tolerance_grad=1e-5, line_search_fn="strong_wolfe"
        )

        def closure() -> torch.Tensor:
            optimiser.zero_grad()
            (loss := nlml()).backward()
            return loss

        optimiser.step(closure)
        return nlml().item(), model

    def work() -> float:
        nlml, model = min(map(descend, np.geomspace(0.3, 3, STARTS).tolist()), key=lambda each: each[0])
        with torch.no_grad():
            model.eval()(model.train_inputs[0][:200] + 0.1).variance.sum().item()
        return nlml

    torch.optim.LBFGS([torch.zeros(1)])  # its first use imports torch's compiler
    return timed(work)


def gpytorch_deep(rows: int) -> Timing:
    """The mismatch paper's 1,000 Adam steps."""
    import torch

    def work() -> float:
        torch.manual_seed(0)
        model, nlml = _exact_gp(
            rows, 1, torch.nn.Sequential(torch.nn.Linear(1, 200), torch.nn.ReLU(), torch.nn.Linear(200, 2))
        )
        optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
        for _ in range(1000):
            optimiser.zero_grad()
            nlml().backward()
            optimiser.step()
        return nlml().item()

    torch.optim.Adam([torch.zeros(1)])
    return timed(work)


def pyro_nuts() -> Timing:
    import gpytorch
    import pyro
    import torch
    from gpytorch.priors import LogNormalPrior

    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    model, _ = _exact_gp(40, 1)
    model.likelihood.noise_covar.register_constraint("raw_noise", gpytorch.constraints.Positive())
    model.kernel.base_kernel.register_prior("lengthscale_prior", LogNormalPrior(0.0, 2.0), "lengthscale")
    model.kernel.register_prior("outputscale_prior", LogNormalPrior(0.0, 2.0), "outputscale")
    model.likelihood.register_prior("noise_prior", LogNormalPrior(np.log(0.01), 2.0), "noise")

    def generate() -> None:
        with gpytorch.settings.fast_computations(False, False, False):
            sampled = model.pyro_sample_from_prior()
            pyro.sample("y", sampled.likelihood(sampled(*model.train_inputs)), obs=model.train_targets)

    def work() -> tuple[float, float]:
        pyro.set_rng_seed(0)
        chain = pyro.infer.MCMC(
            pyro.infer.NUTS(generate, full_mass=True), num_samples=400, warmup_steps=150, disable_progbar=True
        )
        chain.run()
        logs = {name: each.log().view(1, -1) for name, each in chain.get_samples().items()}
        return min(pyro.ops.stats.effective_sample_size(each).item() for each in logs.values()), logs[
            "kernel.base_kernel.lengthscale_prior"
        ].mean().item()

    return timed(work)


def celerite(rows: int, nu: float) -> Timing:
    from celerite2 import GaussianProcess, terms

    x, y = series(rows)
    process = GaussianProcess(terms.RealTerm(a=4.0, c=1 / 50) if nu == 0.5 else terms.Matern32Term(sigma=2.0, rho=50.0))

    def work() -> float:
        process.compute(x, yerr=1.0, check_sorted=False)
        return process.log_likelihood(y)

    return timed(work)


def scikit_learn_predict(dims: int) -> Timing:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    model = GaussianProcessRegressor(kernels.Matern(1.5, nu=2.5), alpha=0.04, optimizer=None).fit(
        *regression(2000, dims)
    )
    new = regression(100_000, dims)[0]
    return timed(lambda: [np.abs(each).mean() for each in model.predict(new, return_std=True)])


def celerite_fit(kind: str, file: str) -> Timing:
    from celerite2 import GaussianProcess, terms
    from scipy.optimize import minimize

    t, y = pd.read_csv(file).to_numpy().T.copy()
    start = STAR_STARTS[kind]

    def nlml(point: np.ndarray) -> float:
        values = dict(zip(start, np.exp(point), strict=False))
        noise = values.pop("noise_std")
        if kind == "sho":
            kernel = terms.RealTerm(a=values.pop("variance"), c=1 / values.pop("lengthscale")) + terms.SHOTerm(**values)
        else:
            kernel = terms.RotationTerm(**values)
        process = GaussianProcess(kernel, mean=point[-1])
        process.compute(t, yerr=noise, check_sorted=False, quiet=True)
        return -process.log_likelihood(y) / len(y)

    return timed(lambda: minimize(nlml, [*np.log(list(start.values())), y.mean()], method="L-BFGS-B").fun)


def unobserved_components(file: str) -> Timing:
    """The answer leaves out the rows that its diffuse start spends."""
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    y = pd.read_csv(file)["y"].to_numpy()
    model = UnobservedComponents(y, "local level", freq_seasonal=[{"period": n, "harmonics": 8} for n in (48, 336)])
    return timed(lambda: -model.fit(disp=False, low_memory=True, cov_type="none").llf / (len(y) - model.k_states))


def gpboost(file: str) -> Timing:
    """The answer is the NLML, and the RMSE of the predictions."""
    from gpboost import GPModel

    (_, asked), (_, train) = pd.read_csv(file).groupby("split")

    def work() -> tuple[float, float]:
        settings = {"cov_function": "matern", "cov_fct_shape": 1.5, "gp_approx": "vecchia", "num_neighbors": 30}
        model = GPModel(gp_coords=train[["east", "north"]].to_numpy(), **settings)
        model.fit(train["y"].to_numpy(), np.ones((len(train), 1)))
        new = {"gp_coords_pred": asked[["east", "north"]].to_numpy(), "X_pred": np.ones((len(asked), 1))}
        error = model.predict(**new, predict_var=True)["mu"] - asked["y"]
        return model.get_current_neg_log_likelihood() / len(train), np.mean(error**2) ** 0.5

    return timed(work)


def kriging(tool: str, file: str) -> Timing:
    """Each with its own fit of a variogram. The answer is the RMSE."""
    (_, asked), (_, train) = pd.read_csv(file).groupby("split")
    places, new = (train["east"], train["north"]), (asked["east"], asked["north"])

    def with_pykrige() -> NDArray:
        from pykrige.ok import OrdinaryKriging

        return OrdinaryKriging(*places, train["y"], "exponential").execute("points", *new)[0]

    def with_gstools() -> NDArray:
        import gstools

        model = gstools.Exponential(dim=2)
        model.fit_variogram(*gstools.vario_estimate(places, train["y"]), nugget=True)
        return gstools.krige.Ordinary(model, places, train["y"])(new, chunk_size=5000)[0]

    return timed(lambda: np.mean(((with_pykrige if tool == "PyKrige" else with_gstools)() - asked["y"]) ** 2) ** 0.5)
