# @package _global_
# A GP with kernel=matern32, optimised.
defaults:
  - override /kernel: matern32
  - override /model: gp
  - override /inference: optimize
