# @package _global_
# A GP with kernel=matern52, optimised.
defaults:
  - override /kernel: matern52
  - override /model: gp
  - override /inference: optimize
