# One run is dataset x kernel x model x inference x seed. docs/configuration.md explains every key.
# A run that names no kernel, model, inference or method, nor any of their keys, uses method=auto.
defaults:
  - _self_
  - dataset: gap
  - inference: auto # before kernel, so that a kernel's file can choose another
  - kernel: matern
  - model: gp
  - method: null # a kernel, model and inference together
  - experiment: null # a named study
  - override hydra/sweeper: kernelgap
  - override hydra/launcher: local
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seed: 0 # fixes the data and the result
device: cpu # or cuda
decay_rate: false # also log the fitted model's eigenspectrum and fit.decay_rate

tracking:
  uri: null # default: MLFLOW_TRACKING_URI, else SQLite at mlruns/mlflow.db
  experiment: kernelgap # the MLflow experiment; a study sets its own name
  resume: false # skip runs already finished with the same config, data and code
  tags: {} # your own tags for the run
  sweep: null # set by the sweeper

hydra:
  output_subdir: null # the run's config goes to MLflow, without its secrets
  sweep:
    dir: mlruns/sweeps/${now:%Y%m%d-%H%M%S-%f}
