# The keys of every model.
mean: null # a number, null (a constant, inferred) or linear
noise_std: ${oc.select:dataset.noise_std,null} # the generator's where it knows it; null infers it
solver: auto # or dense, features, toeplitz, state_space, vecchia; auto is exact up to about a minute
neighbours: null # of each row, under vecchia; null is 30
df: .inf # a finite number above 2, or null to infer it, gives a Student-t process
warp: null # none, log, sqrt or boxcox (its power inferred); null is none, but method=auto chooses
outliers: null # true: rows that the rest contradict lose their weight; null is false, but true under method=auto
noise: null # constant or varying; null is constant, but varying under method=auto
calibrate: null # true: backtests within the training rows correct the mean and the intervals
