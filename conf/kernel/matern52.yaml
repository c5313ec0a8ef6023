# Matérn-5/2: twice differentiable. Linear in the rows on one input.
_target_: kernelgap.kernels.Matern
nu: 2.5
lengthscale: null # in units of x; a number, or one for each input
variance: null # in squared units of y
