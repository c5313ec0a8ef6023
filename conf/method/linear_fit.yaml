# A rival: linear regression, with its penalty chosen by cross-validation.
_target_: sklearn.linear_model.RidgeCV
