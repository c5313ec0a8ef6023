# Weekly CO2 at Mauna Loa, 1958 to 2001, from statsmodels.
defaults:
  - /shared/holdout@_here_
  - _self_

_target_: kernelgap.data.co2
holdout: end
