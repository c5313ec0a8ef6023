# @package _global_
# Every metric against lengthscale, in distribution.
defaults:
  - override /inference: lengthscale

dataset:
  gap: 0.0
tracking:
  experiment: mismatch_no_gap
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(10)
      kernel: matern12,matern32,matern52,rbf,arccos1,arccos2,piecewise1,piecewise2
      inference.optimize_all: false,true
