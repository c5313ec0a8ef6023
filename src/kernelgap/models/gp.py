"""Models: what a GP is besides its kernel."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

from kernelgap.errors import KernelgapError, SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting
from kernelgap.kernels import Kernel
from kernelgap.models.noise import Noise
from kernelgap.models.tails import Tails
from kernelgap.observations import Scales
from kernelgap.solvers import SolverName

MOST_NEIGHBOURS = 1000


@dataclass(frozen=True)
class GP:
    """The mean, noise, tails and solver that go with a kernel. Covariates that the kernel does not name join the mean.

    Args:
        mean: A number, None for a constant that is inferred, or "linear".
        noise_std: In units of y. None infers it.
        solver: "auto", or the name of one.
        df: A finite number, or None to infer it, gives a Student-t process.
        plug_in: Whether to train a GP, and put its posterior into a t distribution.
        neighbours: Of each row, under the vecchia solver. None is 30.

    >>> sorted(kg.fit(data, RBF(), GP(mean="linear", df=5.0)).hyperparameters)
    ['df', 'lengthscale', 'mean', 'mean_slope', 'noise_std', 'variance']
    """

    mean: Setting | Literal["linear"] = None
    noise_std: Setting = None
    solver: SolverName = "auto"
    _: KW_ONLY
    df: Setting = math.inf
    plug_in: bool = False
    neighbours: int | None = None

    def __post_init__(self) -> None:
        if self.neighbours is not None and not 1 <= self.neighbours <= MOST_NEIGHBOURS:
            raise SettingError(f"neighbours must be between 1 and {MOST_NEIGHBOURS:,}, not {self.neighbours}")
        if self.neighbours is not None and self.solver not in ("auto", "vecchia"):
            raise SettingError(f"neighbours has no effect with model.solver={self.solver}. Leave it out")
        self.declare(Scales.unit(1), 0.0)

    def transform(self, kernel: Kernel, seed: int) -> Kernel:
        """The covariance function that this model makes of a kernel."""
        return kernel

    @property
    def noise_model(self) -> Noise:
        return Noise(self.noise_std)

    @property
    def tails(self) -> Tails:
        return Tails(self.df, self.plug_in)

    def declare(self, scales: Scales, y_mean: float) -> dict[str, Hyperparameter]:
        """A mean without bounds or a prior is left out: it is solved for, or integrated out, exactly."""
        declared = self.noise_model.declare(scales)
        if self.mean is not None and not isinstance(self.mean, str):
            mean = replace(Hyperparameter.normal(y_mean, y_mean, 100 * scales.y_std), step=scales.y_std)
            declared["mean"] = mean.given("mean", self.mean)
        return declared | self.tails.declare()


@dataclass(frozen=True)
class StudentT(GP):
    """A `GP` whose `df` is 5, because with a free variance the likelihood sends it to infinity.

    >>> kg.fit(data, RBF(), StudentT()).hyperparameters["df"]
    5.0
    """

    df: Setting = 5.0
    plug_in: bool = False


@dataclass(frozen=True)
class Interpolator(GP):
    """A `GP` that passes through its data: the only noise is the scatter among rows with the same input.

    >>> fitted = kg.fit(data, RandomWalk(), Interpolator())
    >>> bool(abs(fitted.predict(table[:1])["mean"][0] - table["level"][0]) < 1e-4)
    True
    """

    @property
    def noise_model(self) -> Noise:
        if self.noise_std is not None:
            raise SettingError("noise_std must be null for model=interpolator; use model=gp to give it")
        return Noise(from_repeats=True)


def refuse_latent(kernel: Kernel, model: str) -> None:
    if any(hyperparameter.role == "latent" for hyperparameter in kernel.hyperparameters.values()):
        raise KernelgapError(
            f"model={model} reshapes a kernel, and this one already learns its whole spectrum. Use model=gp"
        )
