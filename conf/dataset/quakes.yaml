# A map: the depths of 1,000 earthquakes near Fiji, across the date line.
defaults:
  - /shared/holdout@_here_
  - _self_

_target_: kernelgap.data.quakes
holdout: blocks
