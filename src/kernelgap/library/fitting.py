"""From data to a fitted model in one call."""

from typing import Any

from kernelgap.data import Dataset
from kernelgap.errors import KernelgapError
from kernelgap.evaluation.curves import check_study, with_curve
from kernelgap.inference import Inference, Lengthscale
from kernelgap.kernels import Matern, from_formula
from kernelgap.methods import Auto, Estimator, Fitted, GaussianProcess, Method
from kernelgap.models import GP
from kernelgap.observations import Observations
from kernelgap.runtime.estimate import Estimate


def method_from(kernel: Any, model: GP | None, inference: Inference | None, device: str = "cpu") -> Method:
    if isinstance(kernel, Method) or hasattr(kernel, "get_params"):
        if model or inference:
            raise KernelgapError(f"{type(kernel).__name__} is a whole method, which takes no model or inference")
        return kernel if isinstance(kernel, Method) else Estimator(kernel)
    if (kernel, model, inference, device) == (None, None, None, "cpu"):
        return Auto()
    kernel = from_formula(kernel) if isinstance(kernel, str) else Matern() if kernel is None else kernel
    return GaussianProcess(kernel, model or GP(), inference, device)


def _asked(method: Method, data: Dataset) -> list[Observations]:
    """The held-out inputs, which the joint metrics take together with the training rows."""
    if not isinstance(data, Dataset):
        raise KernelgapError(f"data must be an instance from kernelgap.data, not {type(data).__name__}")
    if isinstance(method, GaussianProcess) and isinstance(method.inference, Lengthscale):
        check_study(method.inference, data)
    return [rows.without_y() for rows in (data.ood, data.id) if len(rows)]


def check(method: Method, data: Dataset) -> Estimate:
    """Refuse whatever `fit` would before any large allocation, and say how long it would take."""
    asked = _asked(method, data)
    if isinstance(method, GaussianProcess):
        return method.prepared(data.training, 0, asked)[2]
    method.check(data.training)
    return method.estimate(data.training)


def fit(
    data: Dataset,
    kernel: Any = None,
    model: GP | None = None,
    inference: Inference | None = None,
    seed: int = 0,
    device: str = "cpu",
    *,
    method: Method | None = None,
) -> Fitted:
    """Fit the training rows. With nothing named, by `kernelgap.methods.Auto`.

    Otherwise the defaults are a Matérn kernel of learned smoothness, `GP()` and `AutoInference()`.

    Args:
        data: From `from_frame`, or one of `kernelgap.data`.
        kernel: One of `kernelgap.kernels`, GPyTorch's, or a formula. A `method` may stand here too.
        model: One of `kernelgap.models`.
        inference: One of `kernelgap.inference`.
        seed: It fixes the result.
        device: "cpu" or "cuda".
        method: One of `kernelgap.methods`, or a scikit-learn regressor, in place of a GP.

    >>> fitted = kg.fit(data, Matern(nu=0.5) + Periodic())
    >>> round(fitted.hyperparameters["periodic.period"])
    12
    """
    if method is not None and kernel is not None:
        raise KernelgapError("Give a kernel or a method, not both")
    method = method_from(kernel if method is None else method, model, inference, device)
    if not isinstance(method, GaussianProcess):
        check(method, data).announce("This fit")
        return method.fit(data.training, seed)
    asked = _asked(method, data)
    plain = method.plain_fit(data.training, seed, asked)
    if isinstance(method.inference, Lengthscale):
        plain = with_curve(plain, method.inference, data)
    return method.calibrated(plain)
