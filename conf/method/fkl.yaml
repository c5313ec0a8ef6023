# @package _global_
# Functional Kernel Learning.
defaults:
  - override /kernel: fkl
  - override /model: gp
  - override /inference: bayes
