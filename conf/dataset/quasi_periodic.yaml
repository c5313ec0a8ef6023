# A GP on [-7, 7] with a drifting period of 1.7, held out beyond 5 each way.
_target_: kernelgap.data.quasi_periodic
n: 150 # evenly spaced points
noise_std: 0.05
