# The mismatch paper's problem: one draw from a GP on [-1, 1], with a gap in the middle.
defaults:
  - /kernel@truth: matern12 # choose another with kernel@dataset.truth=rbf
  - _self_

_target_: kernelgap.data.gap
truth:
  lengthscale: 100.0
  variance: 1.0
n_train: 40 # uniform outside the gap
n_id: 100 # uniform outside the gap
n_ood: 100 # uniform inside the gap
gap: 1.0 # its width; 0 gives no gap and no OOD rows
noise_std: 0.01 # as in the authors' code; at the paper's printed 0.1 ** 0.5 the effect vanishes
