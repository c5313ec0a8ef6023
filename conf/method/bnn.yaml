# A Bayesian neural network, by Hamiltonian Monte Carlo. docs/networks.md has the details.
_target_: kernelgap.methods.BNN
depth: 2 # hidden layers
width: 100
activation: relu # or tanh, gelu, silu
lengthscale: null # what the inputs are divided by, in their own units; null infers one for each
variance: null # of the output's weights together, in squared units of y; null infers it
iterations: 300 # of each of four chains
noise_std: ${oc.select:dataset.noise_std,null} # the generator's where it knows it; null infers it
