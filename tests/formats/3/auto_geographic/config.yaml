seed: 0
device: cpu
decay_rate: false
tracking:
  uri: null
  experiment: kernelgap
  resume: false
  tags: {}
dataset:
  holdout: blocks
  holdout_size: null
  holdout_from: null
  holdout_to: null
  holdout_by: null
  fold: null
  folds: 8
  adjacent: false
  id_size: 0.0
  _target_: kernelgap.data.csv
  path: sites.csv
  x:
  - lon
  - lat
  y: y
  time: null
  covariates: null
  categories: null
  geographic: true
  y_err: null
  task: null
  split: null
  copies: drop
  encoding: utf-8-sig
  sheet: 0
  skip_rows: 0
  skip_footer: 0
  decimal: null
  date_format: null
  missing: null
  not_missing: null
model:
  warp: null
  outliers: null
  noise: null
  noise_std: null
method:
  _target_: kernelgap.methods.Auto
  period: null
