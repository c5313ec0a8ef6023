# Cho and Saul's arc-cosine kernel of order 2: an infinitely wide network. Not stationary.
_target_: kernelgap.kernels.ArcCosine
order: 2
lengthscale: null # in units of x; a number, or one for each input
variance: null # in squared units of y
bias_variance: 1.0 # of the network's biases
