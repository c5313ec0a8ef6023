# A damped oscillator driven by noise, as celerite2's SHOTerm. One input; linear in the rows.
_target_: kernelgap.kernels.SHO
sigma: null # the standard deviation, in units of y
rho: null # the undamped period, in units of x; null searches for it
Q: null # the quality; below 0.5 it does not swing
tau: null # the damping time; a number or bounds stand in for Q
