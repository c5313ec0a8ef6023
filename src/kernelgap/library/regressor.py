"""kernelgap as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d, validate_data

from kernelgap.data import Columns, Dataset, Holdout, from_frame
from kernelgap.data.copies import copies_among
from kernelgap.data.dataset import TRAIN
from kernelgap.inference import Inference
from kernelgap.library.fitting import fit
from kernelgap.models import GP
from kernelgap.observations import Array, Observations


def _has_dates_or_labels(table: Any) -> bool:
    return isinstance(table, pd.DataFrame) and not all(map(pd.api.types.is_numeric_dtype, table.dtypes))


class Regressor(RegressorMixin, BaseEstimator):
    """`kernelgap.fit` for pipelines and cross-validation. A DataFrame may hold dates and labels.

    Args:
        kernel: As for `fit`: a kernel, a formula or a method.
        model: As for `fit`.
        inference: As for `fit`.
        seed: It fixes the result.

    Attributes:
        fitted_: What `fit` gave.

    >>> regressor = kg.Regressor(Matern(nu=1.5)).fit(table[["day"]], table["level"])
    >>> mean, std = regressor.predict(table[["day"]], return_std=True)
    >>> bool(regressor.score(table[["day"]], table["level"]) > 0.9)
    True
    """

    def __init__(
        self, kernel: Any = None, model: GP | None = None, inference: Inference | None = None, seed: int = 0
    ) -> None:
        self.kernel = kernel
        self.model = model
        self.inference = inference
        self.seed = seed

    def fit(self, X: Any, y: ArrayLike) -> Self:
        if _has_dates_or_labels(X):
            validate_data(self, X, skip_check_array=True)
            table = X.reset_index(drop=True).rename(columns=str)
            target = "y" + "_" * max(map(len, table.columns))  # a name that no column has
            table = table.assign(**{target: column_or_1d(y, dtype=np.float64)})
            assert_all_finite(table[target], input_name="y")
            data = from_frame(table, list(table.columns[:-1]), target, holdout=Holdout("none"))
        else:
            X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
            names = tuple(getattr(self, "feature_names_in_", [f"x{dim}" for dim in range(X.shape[1])]))
            columns = Columns(x=names, dates=(False,) * len(names))
            rows = Observations.of(X, y)
            rows = rows[~copies_among(rows)]
            data = Dataset(rows, np.full(len(rows), TRAIN), columns)
        self.fitted_ = fit(data, self.kernel, self.model, self.inference, self.seed)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The means and, with `return_std`, the standard deviations of new observations."""
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame) and (self.fitted_.columns.categories or any(self.fitted_.columns.dates)):
            validate_data(self, X, skip_check_array=True, reset=False)
            results = self.fitted_.predict(X.reset_index(drop=True).rename(columns=str))
        else:
            results = self.fitted_.predict(validate_data(self, X, reset=False, dtype=np.float64))
        mean, std = (results[name].to_numpy(copy=True) for name in ("mean", "std"))
        return (mean, std) if return_std else mean
