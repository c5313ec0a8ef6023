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
  id_size: 0.0
  _target_: kernelgap.data.csv
  path: tasks.csv
  x: null
  y: null
  y_err: err
  task: site
  split: null
  encoding: utf-8-sig
  sheet: 0
  skip_rows: 0
  decimal: null
  date_format: null
  missing: null
inference:
  _target_: kernelgap.inference.Bayes
  samples: 5
  ess: 300
  budget: 20000
  sampler: hamiltonian
  iterations: 200
kernel:
  _target_: kernelgap.kernels.Matern
  nu: null
  lengthscale: null
  variance: null
model:
  mean: linear
  noise_std: null
  solver: auto
  _target_: kernelgap.models.StudentT
  df: 5.0
  plug_in: false
