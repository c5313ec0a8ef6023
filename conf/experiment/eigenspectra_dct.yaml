# @package _global_
# The eigenspectrum of the DCTGP across tau.
defaults:
  - override /inference: optimize
  - override /kernel: matern32
  - override /model: dct

decay_rate: true
dataset:
  n_train: 1000
  n_id: 0
  gap: 0.0
kernel:
  lengthscale: 2.0 # the span of the inputs
  variance: 1.0
model:
  horizon: 0.5
  nodes: 300
tracking:
  experiment: eigenspectra_dct
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.tau: -1,-0.5,0,0.5,1,2
