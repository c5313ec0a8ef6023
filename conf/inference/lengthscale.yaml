# The mismatch paper's grid search, from 1/200 to 50 spans of the input.
_target_: kernelgap.inference.Lengthscale
points: 100
optimize_all: false # true also optimises a null mean and variance at each lengthscale
id_curves: false # true adds the *_id metrics to lengthscale.csv, which takes twice as long
select: nlml_train # a test metric here marks the run as having seen test data
