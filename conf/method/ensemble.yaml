# A deep ensemble: networks trained apart, whose spread is the uncertainty. docs/networks.md has the details.
_target_: kernelgap.methods.Ensemble
depth: 2 # hidden layers
width: 50
activation: relu # or tanh, gelu, silu
members: 10
iterations: 3000 # of Adam
noise_std: ${oc.select:dataset.noise_std,null} # the generator's where it knows it; null infers it
