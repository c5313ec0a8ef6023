# @package _global_
# Which method should I use, and how far from the data? A backtest that suits your table.
defaults:
  - override /dataset: csv

dataset:
  holdout: gaps
  holdout_size: null
  holdout_from: null
tracking:
  experiment: compare
hydra:
  mode: MULTIRUN
  sweeper:
    suit_folds: true
    params:
      dataset.fold: 0 # and the others that there is time for, or all if you give dataset.folds
      inference: auto # in place of optimize
    methods: # those that cannot take the table, or would take far longer than auto, are left out
      series: [auto, seasonal, matern, matern12, matern32, rbf, structural, ets, trees, seasonal_naive, interpolation, mean]
      map: [auto, matern, matern12, matern32, rbf, trees, inverse_distance, mean]
      table: [auto, matern, matern32, rbf, trees, linear_fit, mean]
