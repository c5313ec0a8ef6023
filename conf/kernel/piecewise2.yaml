# Piecewise polynomial of degree 2: zero beyond one lengthscale.
_target_: kernelgap.kernels.PiecewisePolynomial
q: 2
lengthscale: null # in units of x; a number, or one for each input
variance: null # in squared units of y
