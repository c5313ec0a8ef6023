# Yearly flow of the Nile at Aswan, 1871 to 1970, from statsmodels.
defaults:
  - /shared/holdout@_here_
  - _self_

_target_: kernelgap.data.nile
