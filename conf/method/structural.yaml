# A rival: a structural model's Kalman smoother, on statsmodels.
_target_: kernelgap.methods.Structural
period: null # a cycle, or a list of them, in units of x; null takes those of the calendar and the data
