# An RBF trend, plus a drifting season, plus a Matérn-3/2.
_target_: kernelgap.kernels.SmoothSeasonal
period: null # in units of x; null searches for it
shape: null # the lengthscale within a period, without a unit
season_lengthscale: null # how long the season keeps its form
season_variance: null
trend_lengthscale: null
trend_variance: null
lengthscale: null # of the Matérn term
variance: null # of the Matérn term
