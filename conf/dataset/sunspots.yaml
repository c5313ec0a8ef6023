# Yearly sunspot numbers, 1700 to 2008, from statsmodels.
defaults:
  - /shared/holdout@_here_
  - _self_

_target_: kernelgap.data.sunspots
