# A rival: scikit-learn's boosted trees, with intervals from backtests.
_target_: kernelgap.methods.Trees
period: null # a cycle, or a list of them, in units of x; null takes those of the calendar and the data
iterations: 200 # of boosting
