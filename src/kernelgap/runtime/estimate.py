"""How long a job will take, said before it starts."""

import multiprocessing
import sys
from dataclasses import dataclass

WORTH_SAYING = 45.0  # seconds; an estimate may be short, and a minute should come as no surprise


def in_words(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{float(f'{seconds / size:.2g}'):.0f} {unit}"
    return "a minute"


@dataclass(frozen=True)
class Estimate:
    seconds: float  # roughly, on two cores
    quicker: tuple[str, ...] = ()  # what would make it so

    def announce(self, job: str, from_worker: bool = False) -> None:
        """A sweep speaks for all its jobs, so a worker says nothing of its own."""
        if self.seconds > WORTH_SAYING and (from_worker or multiprocessing.parent_process() is None):
            advice = f" Quicker: {'; '.join(self.quicker)}." if self.quicker else ""
            print(f"{job} will take roughly {in_words(self.seconds)}.{advice}", file=sys.stderr, flush=True)
