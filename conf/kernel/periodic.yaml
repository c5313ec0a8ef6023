# An exactly repeating function.
_target_: kernelgap.kernels.Periodic
period: null # in units of x; null starts from the periodogram's peaks
lengthscale: null # within a period, without a unit
variance: null # in squared units of y
