"""How long a job will take, said before it starts."""

import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

WORTH_SAYING = 45.0  # seconds; an estimate may be short, and a minute should come as no surprise


def in_words(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{float(f'{seconds / size:.2g}'):.0f} {unit}"
    return "a minute"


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

    def announce(self, job: str, from_worker: bool = False) -> None:
        """A sweep speaks for all its jobs, so a worker says nothing of its own."""
        speaks = from_worker or (multiprocessing.parent_process() is None and not _QUIET.get())
        if speaks and self.seconds > WORTH_SAYING:
            advice = f" Quicker: {'; '.join(self.quicker)}." if self.quicker else ""
            print(f"{job} will take roughly {in_words(self.seconds)}.{advice}", file=sys.stderr, flush=True)
