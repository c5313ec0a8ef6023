# @package _global_
# A GP with kernel=matern12, optimised.
defaults:
  - override /kernel: matern12
  - override /model: gp
  - override /inference: optimize
