from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kernelgap.errors import KernelgapError, SettingError
from kernelgap.hyperparameters import Hyperparameter, Setting, Values, variances
from kernelgap.kernels.base import Gram, Kernel
from kernelgap.observations import Scales

MOST_LABELS_WITH_LOADINGS = 8
ROWS_FOR_A_LOADING = 10


class Category(Kernel):
    """A learned covariance between the labels of one column.

    k(a, b) is variance times shared + w_a . w_b + [a = b], scaled to a unit diagonal. The loadings w let some labels
    be more alike than others, or opposed. A label that training never saw is the average of those that it did,
    plus a part of its own as large as their spread.

    Args:
        variance: In squared units of y.
        shared: What all labels have in common, relative to what each has alone.
        rank: The length of each w. None takes up to 2 where there are few labels and enough rows, and else 0.

    >>> Matern().on("time") * Category().on("site")
    Matern().on('time') * Category().on('site')
    """

    seen: Tensor  # the numbers of the labels in the training rows

    def __init__(self, variance: Setting = None, shared: Setting = None, rank: int | None = None) -> None:
        if rank is not None and rank < 0:
            raise SettingError(f"rank must be zero or more, not {rank}")
        self.rank = rank
        super().__init__(variance=variance, shared=shared)

    def declare(self, scales: Scales) -> dict[str, Hyperparameter]:
        if self.has_data and (scales.dims > 1 or not scales.inputs[0].labels):
            names = ", ".join(column.name for column in scales.inputs)
            raise KernelgapError(
                f"category needs one column of labels, not {names}. dataset.categories makes numbers labels"
            )
        seen = np.unique(scales.train.x[:, 0]) if self.has_data else np.zeros(1)
        self.register_buffer("seen", torch.tensor(seen))
        rank = self.rank
        if rank is None:
            affordable = len(scales.train) // (ROWS_FOR_A_LOADING * len(seen))
            rank = min(2, len(seen) - 1, affordable) if len(seen) <= MOST_LABELS_WITH_LOADINGS else 0
        declared = {
            "variance": variances(scales.y_std),
            "shared": Hyperparameter.scale(1.0, [1], (0.1, 30), (1e-4, 1e4)),
        }
        if not rank:
            return declared
        start = 0.3 * np.random.default_rng(0).standard_normal(len(seen) * rank)  # at zero they have no gradient
        known = scales.inputs[0].labels or ("",)
        labels = tuple(f"{known[int(label)]}.{axis}" for label in seen for axis in range(rank))
        # Maximum likelihood alone drives a few labels' correlations to 1, so `optimize` follows this prior too.
        loading = replace(Hyperparameter.normal(start, 0.0, 2.0, limit=30), labels=labels, has_prior=True)
        return declared | {"loading": loading}

    def _membership(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's weights on the labels that were seen, and whether its own is new."""
        matches = (x == self.seen).double()
        new = 1 - matches.sum(-1, keepdim=True)
        return matches + new / len(self.seen), new

    def between(self, x1: Tensor, x2: Tensor) -> Gram:
        same = (x1 == x2.mT).double()

        def gram(values: Values) -> Tensor:
            shared = values["shared"][..., None]
            if "loading" not in values:
                return values["variance"][..., None] * (shared + same) / (shared + 1)
            loading = values["loading"].unflatten(-1, (len(self.seen), -1))
            among = shared + torch.eye(len(self.seen), device=x1.device) + loading @ loading.mT
            norms = among.diagonal(dim1=-2, dim2=-1).sqrt()
            among = among / (norms[..., :, None] * norms[..., None, :])
            (labels1, new), (labels2, _) = self._membership(x1), self._membership(x2)
            own = same * new * (1 - among.mean((-2, -1), keepdim=True))
            return values["variance"][..., None] * (labels1 @ among @ labels2.mT + own)

        return gram

    def diagonal(self, x: Tensor, values: Values) -> Tensor:
        return values["variance"] * torch.ones_like(x[..., 0])

    def coordinates(self, x: Tensor, values: Values) -> list[Tensor]:
        """Each label is a point in a random direction, as far from the others as their correlation implies."""
        distance = (1 + 1 / values["shared"]).log().sqrt()
        return [distance * (x * x.new_tensor([12.9898, 78.233, 37.719]) + 1).sin()]
