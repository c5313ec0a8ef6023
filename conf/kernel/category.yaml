# A learned covariance between the labels of one column.
_target_: kernelgap.kernels.Category
variance: null # in squared units of y
shared: null # what all labels have in common, relative to what each has alone
rank: null # of the loadings that let some labels be more alike; null is up to 2
