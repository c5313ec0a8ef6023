# @package _global_
# The DCTGP as its authors ran it on the gap problem: 100 nodes on [-1.5, 1.5], inputs snapped to them.
defaults:
  - override /kernel: matern52
  - override /model: dct
  - override /inference: optimize

model:
  snap: true
  nodes: 100
  horizon: 0.5
