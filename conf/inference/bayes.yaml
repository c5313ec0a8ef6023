# Sample the hyperparameters, and predict with the mixture.
_target_: kernelgap.inference.Bayes
samples: null # kept for predictions; null is 200, or as few as 32 on large data
ess: 300 # sample until R-hat is at most 1.03 and every hyperparameter has this effective sample size
budget: 20000 # or until this many likelihoods are spent
sampler: hamiltonian # for kernel=fkl; elliptical is the poster's
iterations: 200 # of Monte Carlo EM for kernel=fkl; the second half gives the samples
