# @package _global_
# The DCTGP on Matérn-5/2.
defaults:
  - override /kernel: matern52
  - override /model: dct
  - override /inference: optimize
