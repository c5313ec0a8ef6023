"""From data to a posterior in one call."""

import gpytorch
import numpy as np
import torch

from kernelgap.data import Dataset
from kernelgap.errors import KernelgapError
from kernelgap.inference import Bayes, Inference, Optimize
from kernelgap.kernels import Matern, as_kernel
from kernelgap.models import GP, Process
from kernelgap.posterior import SINGULAR, Posterior
from kernelgap.resources import find_device, threads

HOMES = {"data": "data", "kernel": "kernels", "model": "models", "inference": "inference"}
INFERENCE_STREAM = 1  # keeps the fit's random numbers apart from those that drew the data


def prepare(
    data: Dataset,
    kernel: gpytorch.kernels.Kernel,
    model: GP,
    inference: Inference | None,
    seed: int = 0,
    device: str = "cpu",
) -> tuple[Process, Inference]:
    """Everything that can be refused is refused here, before any large allocation."""
    for name, given, kind in (
        ("data", data, Dataset),
        ("kernel", kernel, gpytorch.kernels.Kernel),
        ("model", model, GP),
        ("inference", inference, Inference | None),
    ):
        if not isinstance(given, kind):
            raise KernelgapError(f"{name} must be an instance from kernelgap.{HOMES[name]}, not {type(given).__name__}")
    with threads(0):
        process = Process.of(as_kernel(kernel), model, data.train, data.rows.x, seed, find_device(device))
    inference = inference or (Bayes() if process.latent else Optimize())
    inference.check(process, data)
    for held_out in (data.ood, data.id):  # the joint metrics work on training and held-out rows together
        process.on(data.train + held_out).plan  # noqa: B018
    return process, inference


def fit(
    data: Dataset,
    kernel: gpytorch.kernels.Kernel | None = None,
    model: GP | None = None,
    inference: Inference | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Posterior:
    """Fit the training rows. The defaults are a GP with a Matérn kernel of learned smoothness, optimised."""
    return infer(
        *prepare(data, Matern() if kernel is None else kernel, model or GP(), inference, seed, device), data, seed
    )


def infer(process: Process, inference: Inference, data: Dataset, seed: int) -> Posterior:
    with threads(process.longest), torch.no_grad():
        posterior = inference.run(process, data, np.random.default_rng([seed, INFERENCE_STREAM]))
    if not np.isfinite(posterior.log_marginal()).all():
        raise KernelgapError(SINGULAR)
    return posterior
