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
  samples: 2
  ess: 300
  budget: 20000
  sampler: hamiltonian
  iterations: 16
kernel:
  _target_: kernelgap.kernels.FKL
  horizon: null
  frequencies: null
  shared: true
  level: null
  slope: null
  curvature: null
  trend_variance: null
  latent_std: null
  latent_lengthscale: null
model:
  mean: null
  noise_std: null
  solver: auto
  _target_: kernelgap.models.GP
