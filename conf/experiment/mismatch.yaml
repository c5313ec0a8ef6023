# @package _global_
# Every metric against lengthscale on the gap problem, with the other hyperparameters true or optimised.
defaults:
  - override /inference: lengthscale

tracking:
  experiment: mismatch
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(10)
      kernel: matern12,matern32,matern52,rbf,arccos1,arccos2,piecewise1,piecewise2
      inference.optimize_all: false,true
