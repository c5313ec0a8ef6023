# @package _global_
# A GP with kernel=rbf, optimised.
defaults:
  - override /kernel: rbf
  - override /model: gp
  - override /inference: optimize
