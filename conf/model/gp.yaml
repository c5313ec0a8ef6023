# A Gaussian process.
defaults:
  - /shared/process@_here_
  - _self_

_target_: kernelgap.models.GP
