# Deep kernel learning: the kernel acts on the outputs of a ReLU network.
defaults:
  - /shared/process@_here_
  - _self_

_target_: kernelgap.models.Deep
widths: [200] # of the hidden layers
outputs: 2
