# @package _global_
# The paper's remedies on each of its seven kernels.
tracking:
  experiment: mismatch_remedies
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(10)
      kernel: matern32,matern52,rbf,arccos1,arccos2,piecewise1,piecewise2
      method: gp,student_t,plug_in_t,dct_snapped,dct,deep
