"""Kernels. Each is a `gpytorch.kernels.Kernel`."""

from kernelgap.kernels.arccos import ArcCosine
from kernelgap.kernels.base import FeatureKernel, Gram, Kernel
from kernelgap.kernels.composite import Product, Sum
from kernelgap.kernels.fkl import FKL
from kernelgap.kernels.foreign import Foreign, as_kernel
from kernelgap.kernels.matern import Matern
from kernelgap.kernels.periodic import Periodic
from kernelgap.kernels.piecewise import PiecewisePolynomial
from kernelgap.kernels.quasi_periodic import QuasiPeriodic
from kernelgap.kernels.rbf import RBF
from kernelgap.kernels.rivals import Flat, RandomWalk
from kernelgap.kernels.seasonal import Seasonal
from kernelgap.kernels.spectral_mixture import SpectralMixture
from kernelgap.kernels.stationary import Stationary

__all__ = [
    "FKL",
    "RBF",
    "ArcCosine",
    "FeatureKernel",
    "Flat",
    "Foreign",
    "Gram",
    "Kernel",
    "Matern",
    "Periodic",
    "PiecewisePolynomial",
    "Product",
    "QuasiPeriodic",
    "RandomWalk",
    "Seasonal",
    "SpectralMixture",
    "Stationary",
    "Sum",
    "as_kernel",
]
