"""What turns a kernel into a process."""

from kernelgap.models.dct import DCT
from kernelgap.models.deep import Deep
from kernelgap.models.gp import GP, Interpolator
from kernelgap.models.process import Process
from kernelgap.models.student_t import StudentT

__all__ = ["DCT", "GP", "Deep", "Interpolator", "Process", "StudentT"]
