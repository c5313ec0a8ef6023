# The default: a GP whose structure is found in the data. model.warp, .outliers, .noise and .noise_std constrain it.
_target_: kernelgap.methods.Auto
period: null # a cycle, or a list of them, in units of x; null takes those of the calendar and the data
