# A Student-t process.
defaults:
  - /shared/process@_here_
  - _self_

_target_: kernelgap.models.StudentT
df: 5.0 # above 2; null infers it, which tends to infinity when the variance is free too
plug_in: false # true trains a GP and puts its posterior into a t distribution: the paper's control
