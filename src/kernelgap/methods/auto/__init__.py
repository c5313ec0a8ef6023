"""The default: a GP whose structure is found in the data."""

from kernelgap.methods.auto.method import Auto

__all__ = ["Auto"]
