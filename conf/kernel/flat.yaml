# No signal: the prediction is the training mean. A trivial rival.
_target_: kernelgap.kernels.Flat
