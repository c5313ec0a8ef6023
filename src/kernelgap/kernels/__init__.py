"""Kernels. They combine with + and *, and `on` chooses their columns."""

from kernelgap.kernels.arccos import ArcCosine
from kernelgap.kernels.base import FeatureKernel, Gram, Kernel
from kernelgap.kernels.category import Category
from kernelgap.kernels.columns import OnColumns
from kernelgap.kernels.composite import Product, Sum
from kernelgap.kernels.fkl import FKL
from kernelgap.kernels.foreign import Foreign
from kernelgap.kernels.formula import from_formula
from kernelgap.kernels.linear import Linear
from kernelgap.kernels.matern import Matern
from kernelgap.kernels.oscillators import SHO, Rotation
from kernelgap.kernels.periodic import Periodic
from kernelgap.kernels.piecewise import PiecewisePolynomial
from kernelgap.kernels.quasi_periodic import QuasiPeriodic
from kernelgap.kernels.rbf import RBF
from kernelgap.kernels.seasonal import Seasonal
from kernelgap.kernels.smooth_seasonal import SmoothSeasonal
from kernelgap.kernels.spectral_mixture import SpectralMixture
from kernelgap.kernels.stationary import Stationary
from kernelgap.kernels.trivial import Flat, RandomWalk

__all__ = [
    "FKL",
    "RBF",
    "SHO",
    "ArcCosine",
    "Category",
    "FeatureKernel",
    "Flat",
    "Foreign",
    "Gram",
    "Kernel",
    "Linear",
    "Matern",
    "OnColumns",
    "Periodic",
    "PiecewisePolynomial",
    "Product",
    "QuasiPeriodic",
    "RandomWalk",
    "Rotation",
    "Seasonal",
    "SmoothSeasonal",
    "SpectralMixture",
    "Stationary",
    "Sum",
    "from_formula",
]
