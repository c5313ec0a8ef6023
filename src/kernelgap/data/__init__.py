"""Datasets: generators, public series, and the user's own tables."""

from kernelgap.data.assembly import csv, from_frame
from kernelgap.data.columns import Columns
from kernelgap.data.dataset import Dataset
from kernelgap.data.generators import gap, quasi_periodic, sinc, two_peaks
from kernelgap.data.ghcn import ushcn
from kernelgap.data.holdout import Holdout
from kernelgap.data.public import airline, co2, nile, quakes, sunspots
from kernelgap.data.sheet import Spelling
from kernelgap.data.training import Training, Truth

__all__ = [
    "Columns",
    "Dataset",
    "Holdout",
    "Spelling",
    "Training",
    "Truth",
    "airline",
    "co2",
    "csv",
    "from_frame",
    "gap",
    "nile",
    "quakes",
    "quasi_periodic",
    "sinc",
    "sunspots",
    "two_peaks",
    "ushcn",
]
