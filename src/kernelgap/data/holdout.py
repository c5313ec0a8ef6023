"""Cutting a table into training, ID and OOD rows."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from kernelgap.data.columns import Columns
from kernelgap.data.dataset import ID, OOD, TRAIN, UNUSED
from kernelgap.data.dates import read_dates
from kernelgap.data.folds import from_the_middle, regions, shuffled
from kernelgap.data.gaps import in_blocks, in_gaps
from kernelgap.errors import DataError, SettingError, choices
from kernelgap.observations import Array, Observations

Kind = Literal["gap", "end", "none", "blocks", "groups", "random", "gaps", "thirds"]

SCATTERED = ("blocks", "groups", "random")
DEFAULT_SIZE = 0.2


@dataclass(frozen=True)
class Holdout:
    """Cuts fall between distinct values of the column `holdout_by` (by default the first input), in each task.

    `holdout_size` is a share of those values, or from 1 up their number. `holdout_from` and `holdout_to` are
    explicit bounds, both included, which replace the size. With `fold`, gaps are disjoint blocks spread over the
    record, and ends are rolling origins through its second half; `adjacent` packs them side by side instead.
    "blocks" holds out a compact region of the inputs, "groups" some of the values of the column `holdout_by`, and
    "random" some rows. "gaps" holds out many gaps at once, as long as the record's own, or several blocks where there
    are several inputs.
    "thirds" holds out the middle third of the rows in order of one input, which `fold` counts.
    `id_size` is the share of the other rows that is held out at random.

    >>> len(kg.from_frame(table, holdout=kg.Holdout("end", holdout_size=7)).ood)
    7
    """

    holdout: Kind = "gap"
    holdout_size: float | None = None
    holdout_from: float | str | None = None
    holdout_to: float | str | None = None
    holdout_by: str | int | None = None
    fold: int | None = None
    folds: int = 8
    id_size: float = 0.0
    adjacent: bool = False

    def __post_init__(self) -> None:
        if self.holdout_size is not None and not (
            0 < self.holdout_size < 1 or (self.holdout_size >= 1 and self.holdout_size % 1 == 0)
        ):
            raise SettingError(
                f"holdout_size must be a share between 0 and 1 or a whole number, not {self.holdout_size}"
            )
        if not 0 <= self.id_size < 1:
            raise SettingError(f"id_size must be at least 0 and below 1, not {self.id_size}")
        if self.holdout == "thirds" and (self.holdout_size or self._bounded or self.adjacent):
            raise SettingError("holdout=thirds takes no dataset.holdout_size, holdout_from, holdout_to or adjacent")
        if self.holdout == "thirds" and None not in (self.fold, self.holdout_by):
            raise SettingError("holdout=thirds takes its input from dataset.fold or dataset.holdout_by, not both")
        if self.fold is not None and (self.fold < 0 or (self.fold >= self.folds and self.holdout != "thirds")):
            raise SettingError(
                f"fold must be between 0 and {self.folds - 1}, not {self.fold}; dataset.folds sets their number"
            )
        if self.holdout not in get_args(Kind):
            raise SettingError(f"holdout={self.holdout} is unknown. {choices(self.holdout, get_args(Kind))}")
        if self.holdout in SCATTERED and (self._bounded or self.adjacent):
            raise SettingError(f"holdout={self.holdout} takes no dataset.holdout_from, holdout_to or adjacent")
        if self.holdout in SCATTERED and (self.holdout_by is None) == (self.holdout == "groups"):
            raise SettingError("holdout=groups needs dataset.holdout_by, and blocks and random take none")
        if self.holdout == "none" and self.fold is not None:
            raise SettingError("fold needs another dataset.holdout: with none, every fold would be the same")
        if self._bounded and self.fold is not None:
            raise SettingError("holdout_from and dataset.holdout_to cannot be combined with dataset.fold")
        if self._bounded and self.holdout in ("gap", "gaps") and None in (self.holdout_from, self.holdout_to):
            raise SettingError("holdout=gap needs both dataset.holdout_from and dataset.holdout_to, or neither")
        if self._bounded and self.holdout == "end" and self.holdout_from is None:
            raise SettingError("holdout=end needs dataset.holdout_from beside dataset.holdout_to")

    @property
    def _bounded(self) -> bool:
        return self.holdout_from is not None or self.holdout_to is not None

    @property
    def _too_few(self) -> str:
        return (
            f"too few for {self.folds} disjoint folds of this size. "
            "Lower dataset.folds (and sweep dataset.fold to match) or dataset.holdout_size"
        )

    def _length(self, count: int) -> int | None:
        """`holdout_size` as a number of the `count` distinct values."""
        size = self.holdout_size
        return None if size is None else max(1, round(size * count)) if size < 1 else int(size)

    def _block(self, count: int) -> tuple[int, int]:
        """Which of `count` distinct values are held out, as a range."""
        size, length = self.holdout_size, self._length(count)
        if self.fold is None:
            length = length or max(1, round(DEFAULT_SIZE * count))
            start = count - length if self.holdout == "end" else (count - length) // 2
            return start, start + length
        # Gaps leave a block's room at each end of the record. Ends roll through its second half.
        length = length or count // (2 * self.folds if self.holdout == "end" else self.folds + 2)
        spare = count - self.folds * length
        if not length or spare < 2:
            raise DataError(f"{count} distinct inputs are {self._too_few}")
        if size is None or self.adjacent:
            start = (spare if self.holdout == "end" else spare // 2) + self.fold * length
        elif self.holdout == "end":
            stride = max(length, count // (2 * self.folds))
            start = count - length - (self.folds - 1 - self.fold) * stride
        else:  # in the middle of its own part of the record, whose first and last values always train
            part = (count - 2) / self.folds
            start = 1 + int(self.fold * part + (part - length) / 2)
        return start, start + length

    def _bound(self, key: str, dates: bool, default: float) -> float:
        if (value := getattr(self, key)) is None:
            return default
        if not dates:
            if isinstance(value, str):
                raise SettingError(f"{key} must be a number, like the column it cuts, not {value!r}")
            return value
        try:
            text = value if isinstance(value, str) else f"{value:.0f}"
            start = read_dates(pd.Series([text]), key, None)[0]
            if key == "holdout_from" or ":" in text:
                return start
            period = pd.Period(text)  # a day, month or year is included to its end
            return start + (period.end_time - period.start_time) / pd.Timedelta(days=1)
        except ValueError:
            raise SettingError(
                f"{key} must be a date such as 2020-12-31, like the column it cuts, not {value!r}"
            ) from None

    def for_columns(self, columns: Columns) -> Holdout:
        if self.holdout != "gaps":
            return self
        if self.holdout_by is not None or self._bounded or self.adjacent:
            return replace(self, holdout="gap")
        return replace(self, holdout="random") if set(columns.x) <= columns.categories.keys() else self

    def _suited(self, along: Array, dates: bool) -> Array:
        """Which rows of one task "gaps" holds out."""
        length, fold = self._length(len(np.unique(along, axis=0))), self.fold or 0
        if along.ndim == 1:
            return in_gaps(along, dates, length, fold, self.folds)
        return in_blocks(along, length, fold, self.folds)

    def _scattered(self, along: Array, rng: np.random.Generator) -> Array:
        """Which rows are held out."""
        if self.holdout == "blocks":
            part = from_the_middle(along)
        else:
            part = shuffled(along if self.holdout == "groups" else np.arange(len(along)), rng)
        count = part.max() + 1
        length = self._length(count) or max(1, round(DEFAULT_SIZE * count))
        if self.fold is None:
            return part < length
        pieces = count // length if self.holdout_size else self.folds
        if not self.folds <= pieces <= count:
            what = {"blocks": "places", "groups": "groups", "random": "rows"}[self.holdout]
            raise DataError(f"{count} {what} are {self._too_few}")
        if self.holdout == "blocks":
            piece = regions(along, pieces)
        else:
            piece = part // length if self.holdout_size else part % pieces
        return piece == int((self.fold + 0.5) * pieces / self.folds)

    def cut(self, rows: Observations, along: Array, dates: bool, seed: int) -> Array:
        """Each row's split, given its value in the column to cut along or, for blocks, its coordinates."""
        rng = np.random.default_rng(seed)
        split = (
            np.where(self._scattered(along, rng), OOD, TRAIN)
            if self.holdout in SCATTERED
            else np.full(len(rows), TRAIN)
        )
        for at in rows.rows_by_task().values():
            if self.holdout in ("gap", "end"):
                if self._bounded:
                    position, start = along[at], self._bound("holdout_from", dates, -np.inf)
                    beyond = position > self._bound("holdout_to", dates, np.inf)
                else:
                    values, position = np.unique(along[at], return_inverse=True)
                    start, stop = self._block(len(values))
                    beyond = position >= stop
                split[at[position >= start]] = OOD
                split[at[beyond]] = UNUSED if self.holdout == "end" else TRAIN
            elif self.holdout == "gaps":
                split[at[self._suited(along[at], dates)]] = OOD
            elif self.holdout == "thirds":
                in_order = at[np.lexsort((at, along[at]))]  # ties keep the table's order
                split[in_order[len(at) // 3 : 2 * len(at) // 3]] = OOD
            training = at[split[at] == TRAIN]
            if self.id_size and len(training) > 1:
                count = np.clip(round(self.id_size * len(training)), 1, len(training) - 1)
                split[rng.choice(training, count, replace=False)] = ID
            if not len(training) and self.holdout in ("blocks", "groups") and rows.task.any():
                raise DataError(
                    f"holdout={self.holdout} takes all of a task, and tasks share no values. "
                    "Make the task an input of labels"
                )
            if not len(training):
                raise DataError(
                    f"The holdout leaves no training rows in a series of {len(at)}. "
                    "Make it smaller, or give dataset.holdout=none or dataset.split"
                )
        if self.holdout in ("gaps", "thirds") and not (split == OOD).any():
            raise DataError(f"The distinct inputs are {self._too_few}")
        if self.holdout != "none" and not (split == OOD).any():
            raise DataError("No row lies between dataset.holdout_from and dataset.holdout_to")
        return split
