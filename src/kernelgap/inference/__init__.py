"""Inference methods: from a process and its data to a posterior."""

from kernelgap.inference.auto import AutoInference
from kernelgap.inference.base import Inference
from kernelgap.inference.bayes import Bayes
from kernelgap.inference.lengthscale import Lengthscale
from kernelgap.inference.optimize import Optimize
from kernelgap.inference.target import Target

__all__ = ["AutoInference", "Bayes", "Inference", "Lengthscale", "Optimize", "Target"]
