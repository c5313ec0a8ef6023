"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(label: str, total: int | None, delay: float = 5.0) -> Iterator[Callable[..., None]]:
    """Yield a function that counts steps. Work that ends within `delay` seconds shows nothing."""
    due, done = time.monotonic() + delay, 0
    # Workers share their terminal with the sweep's own bar.
    silent = multiprocessing.parent_process() is not None
    bar: Progress | None = None

    def advance(steps: int = 1) -> None:
        nonlocal due, done, bar
        done += steps
        if silent or time.monotonic() < due:
            return
        if bar is None:
            columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
            (bar := Progress(*columns, console=Console(stderr=True))).add_task(label, total=total)
        bar.update(bar.task_ids[0], completed=done)
        if bar.console.is_terminal:
            bar.start()
        else:
            bar.console.print(bar.get_renderable())
            due = time.monotonic() + SECONDS_BETWEEN_LINES

    try:
        advance(0)
        yield advance
    finally:
        if bar and bar.live.is_started:
            bar.stop()
