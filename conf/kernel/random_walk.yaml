# With model=interpolator, linear interpolation. A trivial rival.
_target_: kernelgap.kernels.RandomWalk
