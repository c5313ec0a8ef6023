# A GP on [-10, 10] with spectral peaks at 0.2 and 0.9, held out beyond 7 each way.
_target_: kernelgap.data.two_peaks
n: 200 # evenly spaced points
noise_std: 0.05
