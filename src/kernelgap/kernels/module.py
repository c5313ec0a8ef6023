"""The adapter to GPyTorch."""

from typing import Any

import gpytorch
import torch
from torch import Tensor

from kernelgap.hyperparameters import Values
from kernelgap.kernels.base import Kernel


def _raw(name: str) -> str:
    return "raw_" + name.replace(".", "_")


class Module(gpytorch.kernels.Kernel):
    """A kernel's hyperparameters as torch parameters: the logarithm of a positive one, or a real one itself."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self.kernel, self.declared = kernel, kernel.hyperparameters
        for name, start in kernel.starts().items():
            raw = start.log() if self.declared[name].positive else start
            self.register_parameter(_raw(name), torch.nn.Parameter(raw, not self.declared[name].held))

    def values(self) -> Values:
        raw = {name: self.get_parameter(_raw(name)) for name in self.declared}
        return {name: raw[name].exp() if declared.positive else raw[name] for name, declared in self.declared.items()}

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **_: Any) -> Tensor:
        kernel = self.kernel.with_buffers(
            {key: buffer.to(x1.device) for key, buffer in self.kernel.named_buffers().items()}
        )
        dtype, x1, x2 = x1.dtype, x1.double(), x2.double()
        kernel.check_inputs(x1)
        kernel.check_inputs(x2)
        if diag and torch.equal(x1, x2):
            return kernel.diagonal(x1, self.values()).to(dtype)
        gram = kernel.between(x1, x2)(self.values()).to(dtype)
        return gram.diagonal(dim1=-2, dim2=-1) if diag else gram

    @property
    def is_stationary(self) -> bool:
        return self.kernel.stationary

    # As on GPyTorch's own kernels, each hyperparameter is an attribute, in its own units.

    @property
    def lengthscale(self) -> Tensor | None:
        return self.values().get("lengthscale")

    def __getattr__(self, name: str) -> Any:
        return self.values()[name] if name in vars(self).get("declared", ()) else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("declared", ()):
            tensor = torch.as_tensor(value, dtype=torch.float64).flatten()
            self.get_parameter(_raw(name)).data.copy_(tensor.log() if self.declared[name].positive else tensor)
        else:
            super().__setattr__(name, value)
