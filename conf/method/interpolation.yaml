# @package _global_
# A trivial rival: linear interpolation, and the last value beyond the ends.
defaults:
  - override /kernel: random_walk
  - override /model: interpolator
  - override /inference: optimize

tracking:
  tags:
    role: rival
