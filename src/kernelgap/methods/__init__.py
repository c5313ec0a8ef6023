"""The seam, `Method.fit -> Fitted -> Distribution`, and the methods on it."""

from kernelgap.methods.auto import Auto
from kernelgap.methods.base import Fitted, Method
from kernelgap.methods.gaussian_process import GaussianProcess
from kernelgap.methods.networks.bnn import BNN
from kernelgap.methods.networks.deep_gp import DeepGP
from kernelgap.methods.networks.ensemble import Ensemble
from kernelgap.methods.rivals.base import Rival
from kernelgap.methods.rivals.ets import ETS
from kernelgap.methods.rivals.regressors import Estimator, Trees
from kernelgap.methods.rivals.seasonal_naive import SeasonalNaive
from kernelgap.methods.rivals.structural import Structural
from kernelgap.models.distributions import Distribution, normal

__all__ = [
    "BNN",
    "ETS",
    "Auto",
    "DeepGP",
    "Distribution",
    "Ensemble",
    "Estimator",
    "Fitted",
    "GaussianProcess",
    "Method",
    "Rival",
    "SeasonalNaive",
    "Structural",
    "Trees",
    "normal",
]
