"""kernelgap: which kernel can you trust where you have no data?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kernelgap.data import Holdout, from_frame
    from kernelgap.errors import KernelgapError
    from kernelgap.fitting import fit
    from kernelgap.hyperparameters import Inferred
    from kernelgap.metrics import score
    from kernelgap.plots import plot_posterior

__all__ = ["Holdout", "Inferred", "KernelgapError", "fit", "from_frame", "plot_posterior", "score"]
_HOMES = {
    "Holdout": "data",
    "Inferred": "hyperparameters",
    "KernelgapError": "errors",
    "fit": "fitting",
    "from_frame": "data",
    "plot_posterior": "plots",
    "score": "metrics",
}


def __getattr__(name: str) -> Any:
    """Imports wait for first use, so that `kernelgap --help` does not wait for torch."""
    if name in __all__:
        return getattr(import_module(f"kernelgap.{_HOMES[name]}"), name)
    if name in ("data", "kernels", "models", "inference", "plots", "spectra", "serving"):
        return import_module(f"kernelgap.{name}")
    raise AttributeError(f"module 'kernelgap' has no attribute {name!r}")
