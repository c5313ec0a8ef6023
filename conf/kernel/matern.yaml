# Matérn with learned smoothness. A number holds a hyperparameter; null infers it.
_target_: kernelgap.kernels.Matern
nu: null # from 0.1 (rough) to 50 (nearly RBF)
lengthscale: null # in units of x; a number, or one for each input
variance: null # in squared units of y
