# A deep GP on GPyTorch, by variational inference. docs/networks.md has the details.
_target_: kernelgap.methods.DeepGP
depth: 2 # layers of GPs, the last included
width: null # GPs in each hidden layer; null is one for each input, up to 30
kernel: rbf # in place of an activation; or matern12, matern32, matern52
inducing: 64
iterations: 500
noise_std: ${oc.select:dataset.noise_std,null} # the generator's where it knows it; null infers it
