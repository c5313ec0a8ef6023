# A rival: exponential smoothing, on statsmodels. It forecasts from the last value before a gap.
_target_: kernelgap.methods.ETS
period: null # a cycle, or a list of them, in units of x; null takes those of the calendar and the data
