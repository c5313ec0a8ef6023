# Matérn with learned smoothness. A number holds a hyperparameter; null infers it.
_target_: kernelgap.kernels.Matern
nu: null # from 0.1 (rough) to 50 (nearly RBF)
lengthscale: null # in units of x; a number, or one for each input
variance: null # in squared units of y
isotropic: false # true gives all inputs one lengthscale
rotated: false # true, on a map, turns the two lengthscales to lie along and across an angle
angle: null # in degrees from the first input towards the second
