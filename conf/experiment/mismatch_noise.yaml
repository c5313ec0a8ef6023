# @package _global_
# How the effect depends on the noise, up to the variance of 0.1 that the paper prints.
defaults:
  - override /inference: lengthscale

tracking:
  experiment: mismatch_noise
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(20)
      kernel: matern32,matern52,rbf
      dataset.noise_std: 0.003,0.01,0.03,0.1,0.316
