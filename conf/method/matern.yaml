# @package _global_
# A GP with kernel=matern, optimised.
defaults:
  - override /kernel: matern
  - override /model: gp
  - override /inference: optimize
