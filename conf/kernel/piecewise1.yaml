# Piecewise polynomial of degree 1: zero beyond one lengthscale.
_target_: kernelgap.kernels.PiecewisePolynomial
q: 1
lengthscale: null # in units of x; a number, or one for each input
variance: null # in squared units of y
