# The DCTGP: the kernel's smoothness is changed in frequency space. One input only.
defaults:
  - /shared/process@_here_
  - _self_

_target_: kernelgap.models.DCT
tau: null # cosine j is multiplied by j^-tau; above 0 is smoother
nodes: null # of the grid; null is 200 to 300, by the number of rows
horizon: null # how far the grid reaches past the data, in units of x; null is one training span
snap: false # true moves inputs to the nearest node, as in the paper
