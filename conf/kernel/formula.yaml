# Sums and products of kernels, on any columns. docs/kernels.md has the grammar.
_target_: kernelgap.kernels.from_formula
formula: ??? # such as "matern32 + periodic(period=7) * matern12" or "matern(lon, lat) + linear(height)"
