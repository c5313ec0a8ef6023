# Functional Kernel Learning: a latent GP on the log spectral density. docs/fkl.md has the model.
defaults:
  - _self_
  - override /inference@_global_.inference: bayes

_target_: kernelgap.kernels.FKL
horizon: null # how far past the data predictions stay valid, in units of x; null is one training span
frequencies: null # the most nodes of the frequency grid to use; null follows the data
shared: true # with several inputs, one latent GP for all, or one each
level: null # the latent mean: the spectrum's height, in squared units of y
slope: null # the latent mean: its power-law decay
curvature: null # the latent mean: its fall towards the highest frequency, as an RBF's
trend_variance: null # the latent mean: a narrow peak at zero, which carries a trend; one input only
latent_std: null # of the log spectrum about that mean
latent_lengthscale: null # the width of its features, in cycles per training span
