# @package _global_
# RBF with only its lengthscale inferred: the failure that the mismatch paper shows.
defaults:
  - override /kernel: rbf
  - override /model: gp
  - override /inference: lengthscale
