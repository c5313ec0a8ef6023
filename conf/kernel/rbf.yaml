# Squared exponential: infinitely smooth.
_target_: kernelgap.kernels.RBF
lengthscale: null # in units of x; a number, or one for each input
variance: null # in squared units of y
