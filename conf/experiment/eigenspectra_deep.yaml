# @package _global_
# The eigenspectra of deep kernels with random weights, across widths.
defaults:
  - override /inference: optimize
  - override /model: deep

decay_rate: true
dataset:
  n_train: 1000
  n_id: 0
  gap: 0.0
kernel:
  lengthscale: 2.0 # the span of the inputs
  variance: 1.0
inference:
  iterations: 0
tracking:
  experiment: eigenspectra_deep
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(10)
      model.widths: "[10],[200],[1000]"
      kernel: matern12,matern32
