# @package _global_
# The FKL poster's comparison, on interpolation and extrapolation.
tracking:
  experiment: extrapolation
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(5)
      dataset: sinc,two_peaks,quasi_periodic,airline
      method: rbf,matern52,spectral_mixture,fkl
