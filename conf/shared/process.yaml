# The keys of every model.
mean: null # a number, null (a constant, inferred) or linear
noise_std: ${oc.select:dataset.noise_std,null} # the generator's where it knows it; null infers it
solver: auto # or dense, features, toeplitz, state_space, vecchia; auto is exact up to about a minute
neighbours: null # of each row, under vecchia; null is 30
df: .inf # a finite number above 2, or null to infer it, gives a Student-t process
