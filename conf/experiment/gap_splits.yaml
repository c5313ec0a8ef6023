# @package _global_
# "In-between" uncertainty (Foong et al. 2019): the middle third of each input of your tables is held out in turn.
defaults:
  - override /dataset: csv

dataset:
  x: "*" # every column but the target
  holdout: thirds
  holdout_size: null
tracking:
  experiment: gap_splits
hydra:
  mode: MULTIRUN
  sweeper:
    suit_folds: true
    params:
      dataset.fold: 0 # and one for each further input
      method: auto,matern32,rbf,trees,ensemble,bnn,deep_gp,mean
      inference: auto # in place of optimize
