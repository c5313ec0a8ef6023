"""Methods with depth: a deep ensemble, a Bayesian neural network and a deep GP."""
