# An exactly repeating function.
_target_: kernelgap.kernels.Periodic
period: null # in units of x; null searches for it
lengthscale: null # within a period, without a unit
variance: null # in squared units of y
harmonics: null # a number keeps only so many, which makes the state-space solver exact
