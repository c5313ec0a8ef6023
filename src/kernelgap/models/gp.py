"""Models: what a GP is besides its kernel."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, get_args

from kernelgap.errors import KernelgapError, SettingError, choices
from kernelgap.hyperparameters import Hyperparameter, Setting
from kernelgap.kernels import Kernel
from kernelgap.models.noise import Noise
from kernelgap.models.tails import Tails
from kernelgap.models.warp import Warp, WarpName
from kernelgap.observations import Scales
from kernelgap.solvers import SolverName

NoiseName = Literal["constant", "varying"]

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
        warp: The scale of y on which it is a GP: "none", "log", "sqrt", or "boxcox", whose power is inferred.
        outliers: Whether rows that the rest contradict lose their weight.
        noise: "varying" lets it follow the inputs, the phase of a cycle, the level or the task.
        calibrate: Whether backtests within the training rows correct the mean and the intervals.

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
    warp: WarpName | None = None
    outliers: bool | None = None
    noise: NoiseName | None = None
    calibrate: bool | None = None

    def __post_init__(self) -> None:
        if self.neighbours is not None and not 1 <= self.neighbours <= MOST_NEIGHBOURS:
            raise SettingError(f"neighbours must be between 1 and {MOST_NEIGHBOURS:,}, not {self.neighbours}")
        if self.neighbours is not None and self.solver not in ("auto", "vecchia"):
            raise SettingError(f"neighbours has no effect with model.solver={self.solver}. Leave it out")
        for key, kind in (("warp", WarpName), ("noise", NoiseName)):
            if (given := getattr(self, key)) not in (None, *get_args(kind)):
                raise SettingError(f"{key}={given} is unknown. {choices(str(given), get_args(kind))}")
        if self.noise == "varying" and self.noise_std == 0:
            raise SettingError("noise=varying needs some noise, and model.noise_std is 0")
        self.declare(Scales.unit(1), 0.0)

    def transform(self, kernel: Kernel, seed: int) -> Kernel:
        """The covariance function that this model makes of a kernel."""
        return kernel

    @property
    def noise_model(self) -> Noise:
        return Noise(self.noise_std, varying=self.noise == "varying")

    @property
    def tails(self) -> Tails:
        return Tails(self.df, self.plug_in)

    def declare(self, scales: Scales, y_mean: float) -> dict[str, Hyperparameter]:
        """A mean without bounds or a prior is left out: it is solved for, or integrated out, exactly."""
        declared = self.noise_model.declare(scales)
        if self.mean is not None and not isinstance(self.mean, str):
            mean = replace(Hyperparameter.normal(y_mean, y_mean, 100 * scales.y_std), step=scales.y_std)
            declared["mean"] = mean.given("mean", self.mean)
        return declared | self.tails.declare() | (Warp.declare() if self.warp == "boxcox" else {})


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
        if self.outliers or self.noise == "varying":
            raise SettingError("outliers and model.noise=varying need model=gp: an interpolator follows every row")
        return Noise(from_repeats=True)


def refuse_latent(kernel: Kernel, model: str) -> None:
    if any(hyperparameter.role == "latent" for hyperparameter in kernel.hyperparameters.values()):
        raise KernelgapError(
            f"model={model} reshapes a kernel, and this one already learns its whole spectrum. Use model=gp"
        )
