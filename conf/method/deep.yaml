# @package _global_
# A deep kernel on Matérn-5/2.
defaults:
  - override /kernel: matern52
  - override /model: deep
  - override /inference: optimize
