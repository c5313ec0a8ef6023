# @package _global_
# The lengthscale chosen by each test metric. These runs see the test data.
defaults:
  - override /inference: lengthscale

tracking:
  experiment: mismatch_oracle
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(10)
      kernel: matern32,matern52,rbf,arccos1,arccos2,piecewise1,piecewise2
      inference.optimize_all: false,true
      inference.select: nlml_id,nlml_ood,diag_nlml_ood,rmse_ood
