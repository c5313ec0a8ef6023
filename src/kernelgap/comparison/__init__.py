"""Comparing methods across a table of runs."""

from kernelgap.comparison.grouping import group_runs
from kernelgap.comparison.ranking import METRICS, Ranking, against_baseline, paired_interval, rank

__all__ = ["METRICS", "Ranking", "against_baseline", "group_runs", "paired_interval", "rank"]
