# @package _global_
# The FKL poster's forecast at many stations. A prepared table runs through dataset=csv.
defaults:
  - override /dataset: ushcn

dataset:
  holdout: end
  holdout_from: 293
tracking:
  experiment: precipitation
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      method: mean,rbf,matern52,fkl
