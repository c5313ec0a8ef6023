# Matérn-1/2: continuous, nowhere differentiable. Linear in the rows on one input.
_target_: kernelgap.kernels.Matern
nu: 0.5
lengthscale: null # in units of x; a number, or one for each input
variance: null # in squared units of y
