# @package _global_
# A trained GP's posterior in a t distribution: the control for student_t.
defaults:
  - override /kernel: matern52
  - override /model: student_t
  - override /inference: optimize

model:
  plug_in: true
