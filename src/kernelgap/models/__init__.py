"""What a GP is besides its kernel: a mean, a noise, tails and a solver."""

from kernelgap.models.dct import DCT
from kernelgap.models.deep import Deep
from kernelgap.models.gp import GP, Interpolator, StudentT

__all__ = ["DCT", "GP", "Deep", "Interpolator", "StudentT"]
