# Oscillators at a period and at half of it, as celerite2's RotationTerm. One input; linear in the rows.
_target_: kernelgap.kernels.Rotation
sigma: null # the standard deviation, in units of y
period: null # in units of x; null searches for it
Q0: null # the quality of the second, less 0.5
dQ: null # what the first has more
f: null # the second's variance over the first's
