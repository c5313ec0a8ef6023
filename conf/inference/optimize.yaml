# Type-II maximum likelihood.
_target_: kernelgap.inference.Optimize
starts: null # null takes the kernel's own, and the best of some random ones
iterations: 200 # of L-BFGS-B, from each start; 0 keeps the best start as it is
