# A cycle that drifts: periodic times RBF.
_target_: kernelgap.kernels.QuasiPeriodic
period: null # in units of x; null searches for it
shape: null # the lengthscale within a period, without a unit
lengthscale: null # how long the cycle keeps its form, in units of x
variance: null # in squared units of y
