# @package _global_
# A plain GP, optimised, on whichever kernel is chosen: the remedies' baseline.
defaults:
  - override /model: gp
  - override /inference: optimize
