"""kernelgap: which kernel can you trust where you have no data?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kernelgap.data import Holdout, from_frame
    from kernelgap.errors import KernelgapError
    from kernelgap.evaluation.scores import score
    from kernelgap.hyperparameters import Inferred
    from kernelgap.library.fitting import fit
    from kernelgap.library.regressor import Regressor
    from kernelgap.methods.storage import load
    from kernelgap.plots import plot_posterior

__all__ = ["Holdout", "Inferred", "KernelgapError", "Regressor", "fit", "from_frame", "load", "plot_posterior", "score"]
_HOMES = {
    "Holdout": "data",
    "Inferred": "hyperparameters",
    "KernelgapError": "errors",
    "Regressor": "library.regressor",
    "fit": "library.fitting",
    "from_frame": "data",
    "load": "methods.storage",
    "plot_posterior": "plots",
    "score": "evaluation.scores",
}


def __getattr__(name: str) -> Any:
    """Imports wait for first use, so that `kernelgap --help` does not wait for torch."""
    if name in __all__:
        return getattr(import_module(f"kernelgap.{_HOMES[name]}"), name)
    if name in ("data", "kernels", "models", "inference", "methods", "plots", "spectra", "serving"):
        return import_module(f"kernelgap.{name}")
    raise AttributeError(f"module 'kernelgap' has no attribute {name!r}")
