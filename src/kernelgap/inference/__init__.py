"""Inference methods: from a process and its data to a posterior."""

from kernelgap.inference.base import Inference
from kernelgap.inference.bayes import Bayes
from kernelgap.inference.lengthscale import Lengthscale
from kernelgap.inference.optimize import Optimize

__all__ = ["Bayes", "Inference", "Lengthscale", "Optimize"]
