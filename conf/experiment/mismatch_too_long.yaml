# @package _global_
# RBF without a gap, held at a lengthscale that is too long for rough data.
defaults:
  - override /inference: lengthscale
  - override /kernel: rbf

dataset:
  gap: 0.0
kernel:
  lengthscale: 1.0
tracking:
  experiment: mismatch_too_long
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(10)
