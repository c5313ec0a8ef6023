# @package _global_
# The mismatch paper's remedies, and ours, on the gap problem.
tracking:
  experiment: remedies
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(10)
      method: rbf_lengthscale,rbf,matern52,student_t,plug_in_t,dct,deep,matern,matern_bayes
