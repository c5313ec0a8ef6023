# Three sinc functions on [-15, 15], with (-4.5, 4.5) held out.
_target_: kernelgap.data.sinc
n: 150 # evenly spaced points
noise_std: 0.01
