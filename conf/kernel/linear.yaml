# A slope for each input.
_target_: kernelgap.kernels.Linear
variance: null # of each slope, in squared units of y over x
