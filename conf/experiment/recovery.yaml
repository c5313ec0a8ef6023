# @package _global_
# FKL on draws from a GP whose spectrum has two known peaks.
defaults:
  - override /dataset: two_peaks
  - override /kernel: fkl

tracking:
  experiment: recovery
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(10)
