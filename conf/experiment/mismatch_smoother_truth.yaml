# @package _global_
# Matérn kernels on a Matérn-3/2 truth of lengthscale 1, without a gap.
defaults:
  - override /inference: lengthscale

dataset:
  gap: 0.0
  truth:
    nu: 1.5
    lengthscale: 1.0
tracking:
  experiment: mismatch_smoother_truth
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(10)
      kernel: matern12,matern32,matern52,rbf
