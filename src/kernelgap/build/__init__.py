"""From plain configuration to checked objects."""

from kernelgap.build.objects import Experiment, instantiate, loader
from kernelgap.build.signatures import Config
from kernelgap.build.trust import check_trusted, targets

__all__ = ["Config", "Experiment", "check_trusted", "instantiate", "loader", "targets"]
