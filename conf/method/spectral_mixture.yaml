# @package _global_
# A GP with kernel=spectral_mixture, optimised.
defaults:
  - override /kernel: spectral_mixture
  - override /model: gp
  - override /inference: optimize
