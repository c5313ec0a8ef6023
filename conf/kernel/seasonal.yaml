# A Matérn-3/2 trend, plus seasons that drift, plus a Matérn-1/2. Linear in the rows on one input.
_target_: kernelgap.kernels.Seasonal
period: null # in units of x; null searches for it
shape: null # the lengthscale within a period, without a unit
season_lengthscale: null # how long the season keeps its form
season_variance: null
trend_lengthscale: null
trend_variance: null
lengthscale: null # of the Matérn-1/2
variance: null # of the Matérn-1/2
seasons: null # several periods on one input, such as [1,7], in place of period
harmonics: 8 # of each season
