# A GP that passes through its data.
defaults:
  - /shared/process@_here_
  - _self_

_target_: kernelgap.models.Interpolator
noise_std: null # it is the scatter among repeated inputs
