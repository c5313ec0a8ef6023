# @package _global_
# A GP with kernel=quasi_periodic, optimised.
defaults:
  - override /kernel: quasi_periodic
  - override /model: gp
  - override /inference: optimize
