"""Kernels that are a function of scaled distance."""

from collections.abc import Callable

from torch import Tensor

from kernelgap.hyperparameters import Hyperparameter, Setting, Values, lengthscales, variances
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.observations import Scales

TINY = 1e-300  # keeps the gradient of a root or a logarithm finite at zero distance


def differences(x1: Tensor, x2: Tensor) -> Tensor:
    """(..., D, N, M). Subtracting before anything else keeps neighbours apart at x near 1e9."""
    return x1.mT.contiguous()[..., None] - x2.mT.contiguous()[..., None, :]


def weighted_sum(terms: Tensor, weights: Tensor) -> Tensor:
    """Sum (..., D, N, M) over its inputs, with weights (..., D) or (..., 1)."""
    if terms.shape[-3] == 1:
        return terms.squeeze(-3) * weights[..., None]
    rows = weights.expand(*weights.shape[:-1], terms.shape[-3])[..., None, :]
    return (rows @ terms.flatten(-2)).squeeze(-2).unflatten(-1, terms.shape[-2:])


def distance(x1: Tensor, x2: Tensor) -> Callable[[Tensor], Tensor]:
    """r = |x - x'| / lengthscale, as a function of the lengthscales."""
    if x1.shape[-1] == 1:
        gaps = (x1 - x2.mT).abs_()
        return lambda lengthscale: gaps * lengthscale.reciprocal()[..., None]
    squares = differences(x1, x2).square_()
    return lambda lengthscale: weighted_sum(squares, lengthscale**-2).clamp_min(TINY).sqrt()


def decay(exponent: Tensor) -> Tensor:
    """exp(exponent), held above 1e-100: products of smaller numbers go denormal, which is many times slower."""
    return exponent.clamp_min(-230).exp_()


class Stationary(Kernel):
    """k = variance * profile(r). A subclass writes `profile` and nothing else.

    Args:
        lengthscale: In units of x: one number, or one for each input.
        variance: In squared units of y.
        **settings: For further hyperparameters, which `declare` adds.

    >>> class Cauchy(Stationary):
    ...     def profile(self, r, values):
    ...         return 1 / (1 + r**2)
    >>> float(Cauchy(lengthscale=1.0, variance=1.0)(torch.tensor([0.0, 1.0]))[0, 1])
    0.5
    """

    stationary = True

    def __init__(self, lengthscale: Setting = None, variance: Setting = None, **settings: Setting) -> None:
        super().__init__(lengthscale=lengthscale, variance=variance, **settings)

    def profile(self, r: Tensor, values: Values) -> Tensor:
        """The correlation at scaled distances r (..., N, M)."""
        raise NotImplementedError

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        return {"lengthscale": lengthscales(scales), "variance": variances(scales.y_std)}

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        r = distance(x1, x2)
        return lambda values: values["variance"][..., None] * self.profile(r(values["lengthscale"]), values)

    def coordinates(self, x: Tensor, values: Values) -> list[Tensor]:
        return [x / values["lengthscale"]]
