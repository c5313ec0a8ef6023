# @package _global_
# A Student-t process on Matérn-5/2.
defaults:
  - override /kernel: matern52
  - override /model: student_t
  - override /inference: optimize
