# @package _global_
# Learned smoothness, averaged over hyperparameters.
defaults:
  - override /kernel: matern
  - override /model: gp
  - override /inference: bayes
