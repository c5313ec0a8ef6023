"""Each side runs in a process of its own, so that its peak memory is its own."""

import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

IMPORT_SECONDS = 8

type Timing = tuple[float, Any, float]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    answer: Any = None
    stopped: bool = False
    as_a_script: float = 0.0  # the seconds of the whole process, had it done its work once


def _resident(process: psutil.Process) -> int:
    """Pages that forked workers share count once."""
    total = 0
    with suppress(psutil.Error):
        family = [process, *process.children(recursive=True)]
        for each in family:
            total += each.memory_full_info().pss if len(family) > 1 else each.memory_info().rss
    return total


def command(
    words: Sequence[object],
    folder: Path | None = None,
    limit: float = math.inf,
    until: Callable[[], bool] | None = None,
) -> Measurement:
    """From start to exit, or until a condition holds. The answer is the standard output."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started, peak, due = time.perf_counter(), 0, 0.0
        process = psutil.Popen(list(map(str, words)), cwd=folder, stdout=out, stderr=err)
        while process.poll() is None and (elapsed := time.perf_counter() - started) < limit and not (until and until()):
            if elapsed >= due:  # reading a family's shared pages is slow enough to disturb it
                peak, due = max(peak, _resident(process)), elapsed + (2.0 if process.children() else 0.05)
            time.sleep(0.01)
        seconds = time.perf_counter() - started
        if stopped := process.poll() is None:
            process.terminate()
            process.wait()
        elif process.returncode:
            err.seek(0)
            raise subprocess.SubprocessError(f"{words} failed:\n{err.read()[-2000:]}")
        out.seek(0)
        return Measurement(seconds, peak / 1e6, out.read(), stopped and not until)


def call(function: Callable[..., Any], *arguments: object, limit: float = math.inf) -> Measurement:
    """`function` sets up, then returns what `timed` does."""
    program = f"import json, {function.__module__} as m; print(json.dumps(m.{function.__name__}(*{arguments!r})))"
    measured = command([sys.executable, "-W", "ignore", "-c", program], limit=limit + IMPORT_SECONDS)
    if measured.stopped:
        return replace(measured, seconds=limit, answer=None, as_a_script=limit)
    seconds, answer, repeats = json.loads(measured.answer.splitlines()[-1])
    return replace(measured, seconds=seconds, answer=answer, as_a_script=measured.seconds - repeats)


def timed(work: Callable[[], Any]) -> Timing:
    """The best of as many as nine tries in three seconds, which leaves first-call costs out of short jobs.

    Then the answer, and the seconds that the repeats took.
    """
    times: list[float] = []
    while sum(times) < 3 and len(times) < 9:
        started = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - started)
    return min(times), answer, sum(times[1:])


def _time(seconds: float) -> str:
    return f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def row(job: str, ours: Measurement, peer: str = "", theirs: Measurement | None = None, check: str = "") -> str:
    cells = [job, _time(ours.seconds), f"{ours.megabytes:.0f} MB", peer, "", "", "", check]
    if theirs:
        over = "> " * theirs.stopped
        cells[4:7] = (
            over + _time(theirs.seconds),
            f"{theirs.megabytes:.0f} MB" * bool(theirs.megabytes),
            f"{over}{theirs.seconds / ours.seconds:.1f}x",
        )
    return f"| {' | '.join(cells)} |"
