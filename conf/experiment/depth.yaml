# @package _global_
# Does depth cure kernel mismatch? 960 runs on the gap problem, with a rough and a smooth truth.
decay_rate: true
tracking:
  experiment: depth
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(30)
      dataset.truth: "{nu:0.5,lengthscale:100.0},{nu:2.5,lengthscale:0.7}"
      method: rbf,dct,matern_bayes,auto,ensemble,bnn,deep_gp
      method.depth: 1,2,3,4
