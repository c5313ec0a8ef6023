"""How long a job will take, said before it starts."""

import math
import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

WORTH_SAYING = 45.0  # seconds; an estimate may be short, and a minute should come as no surprise
SWEEP_WORTH_SAYING = 12.0


def in_words(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{float(f'{seconds / size:.2g}'):.0f} {unit}"
    return "a minute" if seconds > WORTH_SAYING else f"{5 * math.ceil(seconds / 5)} seconds"


_QUIET = ContextVar("quiet", default=False)


@contextmanager
def quietly() -> Iterator[None]:
    """For the steps of a job that has been announced as a whole."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


@dataclass(frozen=True)
class Estimate:
    seconds: float  # roughly, on two cores
    quicker: tuple[str, ...] = ()  # what would make it so
    is_threaded: bool = False  # whether it keeps several cores busy

    def _say(self, job: str) -> None:
        advice = f" Quicker: {'; '.join(self.quicker)}." if self.quicker and self.seconds > WORTH_SAYING else ""
        print(f"{job} will take roughly {in_words(self.seconds)}.{advice}", file=sys.stderr, flush=True)

    def announce(self, job: str) -> None:
        """A sweep speaks for all its jobs, so a worker says nothing of its own."""
        if self.seconds > WORTH_SAYING and multiprocessing.parent_process() is None and not _QUIET.get():
            self._say(job)

    def announce_sweep(self, runs: int) -> None:
        if self.seconds > SWEEP_WORTH_SAYING:
            self._say(f"These {runs:,} runs")
