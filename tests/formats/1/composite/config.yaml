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
  path: two.csv
  x:
  - a
  - b
  y: z
  y_err: null
  task: null
  split: null
  encoding: utf-8-sig
  sheet: 0
  skip_rows: 0
  decimal: null
  date_format: null
  missing: null
inference:
  _target_: kernelgap.inference.Optimize
  starts: null
  iterations: 5
kernel:
  _target_: kernelgap.kernels.Sum
  rough:
    _target_: gpytorch.kernels.RQKernel
  bent:
    _target_: kernelgap.kernels.ArcCosine
  near:
    _target_: kernelgap.kernels.PiecewisePolynomial
  wave:
    _target_: kernelgap.kernels.Product
    a:
      _target_: kernelgap.kernels.Periodic
    b:
      _target_: kernelgap.kernels.RBF
model:
  mean: null
  noise_std: 0.2
  solver: auto
  _target_: kernelgap.models.GP
