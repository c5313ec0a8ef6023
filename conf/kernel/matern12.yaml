# Matérn-1/2: continuous, nowhere differentiable. Linear in the rows on one input.
_target_: kernelgap.kernels.Matern
nu: 0.5
lengthscale: null # in units of x; a number, or one for each input
variance: null # in squared units of y
isotropic: false # true gives all inputs one lengthscale
rotated: false # true, on a map, turns the two lengthscales to lie along and across an angle
angle: null # in degrees from the first input towards the second
