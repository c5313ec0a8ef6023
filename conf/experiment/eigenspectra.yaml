# @package _global_
# The eigenspectrum of each of the paper's kernels.
defaults:
  - override /inference: optimize

decay_rate: true
dataset:
  n_train: 1000
  n_id: 0
  gap: 0.0
kernel:
  lengthscale: 2.0 # the span of the inputs
  variance: 1.0
tracking:
  experiment: eigenspectra
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      kernel: matern12,matern32,matern52,rbf,arccos1,arccos2,piecewise1,piecewise2
