# @package _global_
# Which kernel should I use? A backtest on disjoint gaps of your table, against two trivial rivals.
defaults:
  - override /dataset: csv

dataset:
  holdout: auto
  holdout_size: null
  holdout_from: null
tracking:
  experiment: compare
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset.fold: range(${dataset.folds})
      method: mean,interpolation,auto,rbf,matern12,matern32,matern52,matern,seasonal
      inference: auto # in place of optimize
