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
_HOMES = ("errors", "hyperparameters", "data", "metrics", "fitting", "plots")


def __getattr__(name: str) -> Any:
    """Imports wait for first use, so that `kernelgap --help` does not wait for torch."""
    if name in __all__:
        modules = (import_module(f"kernelgap.{home}") for home in _HOMES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module 'kernelgap' has no attribute {name!r}")
