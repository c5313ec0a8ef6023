# @package _global_
# The best OOD RMSE among short lengthscales, and among long ones. These runs see the test data.
defaults:
  - override /inference: lengthscale
  - override /kernel: rbf

inference:
  select: rmse_ood
tracking:
  experiment: mismatch_modes
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(10)
      kernel.lengthscale: "{high:1},{low:1}"
