# @package _global_
# A GP with kernel=seasonal, optimised.
defaults:
  - override /kernel: seasonal
  - override /model: gp
  - override /inference: optimize
