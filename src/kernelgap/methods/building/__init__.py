"""Between plain configuration and checked objects."""

from kernelgap.methods.building.describing import describe_method
from kernelgap.methods.building.objects import METHOD_KEYS, Experiment, instantiate, loader, method_of
from kernelgap.methods.building.signatures import Config
from kernelgap.methods.building.trust import check_trusted, targets

__all__ = [
    "METHOD_KEYS",
    "Config",
    "Experiment",
    "check_trusted",
    "describe_method",
    "instantiate",
    "loader",
    "method_of",
    "targets",
]
