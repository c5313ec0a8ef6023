# A spectrum that is a mixture of Gaussians, started from the periodogram.
_target_: kernelgap.kernels.SpectralMixture
components: 6
weight: null # each component's variance
frequency: null # each one's centre, in cycles per unit of x
width: null # each one's standard deviation, in cycles per unit of x
