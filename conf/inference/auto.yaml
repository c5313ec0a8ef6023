# Average over the hyperparameters, at about twice the cost of optimising them. On large data the mode may stand alone.
_target_: kernelgap.inference.AutoInference
samples: null # kept for predictions; null is 100, or as many as are affordable
seconds: 0.15 # what sampling may cost in any case, by the solvers' estimates and never by a clock
rows: null # beyond about so many, the hyperparameters are fitted on a part of the rows; null takes all
