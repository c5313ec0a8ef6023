seed: 0
device: cpu
decay_rate: false
tracking:
  uri: null
  experiment: kernelgap
  resume: false
  tags: {}
dataset:
  holdout: gap
  holdout_size: null
  holdout_from: null
  holdout_to: null
  holdout_by: null
  fold: null
  folds: 8
  adjacent: false
  id_size: 0.0
  _target_: kernelgap.data.csv
  path: small_field.csv
  x:
  - east
  - north
  y: y
  time: null
  covariates: null
  categories: null
  geographic: false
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
inference:
  _target_: kernelgap.inference.Optimize
  starts: null
  iterations: 200
kernel:
  _target_: kernelgap.kernels.Matern
  nu: null
  lengthscale: null
  variance: null
  isotropic: false
  rotated: false
  angle: null
model:
  mean: null
  noise_std: null
  solver: vecchia
  neighbours: 6
  df: .inf
  warp: null
  outliers: null
  noise: null
  calibrate: null
  _target_: kernelgap.models.GP
