# @package _global_
# A trivial rival: the training mean.
defaults:
  - override /kernel: flat
  - override /model: gp
  - override /inference: optimize

model:
  noise_std: null
tracking:
  tags:
    role: rival
