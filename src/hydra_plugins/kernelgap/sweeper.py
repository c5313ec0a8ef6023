import operator
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

if TYPE_CHECKING:
    from kernelgap.cli.plan import Planned
    from kernelgap.cli.pool import Aside
    from kernelgap.tracking.job import Outcome


class CheckedSweeper(Sweeper):
    """Hydra's grid sweep, with every job checked before the first starts, and every failure reported."""

    def __init__(
        self,
        params: dict[str, Any] | None = None,
        methods: dict[str, list[str]] | None = None,
        suit_folds: bool = False,
    ) -> None:
        self.params, self.suit_folds = params or {}, suit_folds
        self.methods = {shape: list(names) for shape, names in (methods or {}).items()}

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.context, self.settings = hydra_context, config
        self.engine = Plugins.instance().instantiate_launcher(
            hydra_context=hydra_context, task_function=task_function, config=config
        )

    def sweep(self, arguments: list[str]) -> list[Outcome]:
        from kernelgap.cli import pool
        from kernelgap.errors import KernelgapError
        from kernelgap.tracking import location

        # The local launcher's workers have imported what the main process then need not.
        aside = pool.in_worker if hasattr(self.engine, "run") else operator.call
        planned = self._plan(arguments, aside)
        jobs = list(planned.values())
        on_slurm = "slurm" in type(self.engine).__name__.lower()
        if on_slurm and any(location.sqlite_file(location.resolve(job.tracking["uri"])) for job in jobs):
            raise KernelgapError(
                "Slurm jobs cannot share a SQLite store: its locks fail across machines, which corrupts "
                "it. Give an MLflow server as tracking.uri"
            )

        from kernelgap.cli.sweep import run_sweep

        if hasattr(self.engine, "run"):
            return run_sweep(jobs, pool.check, self.engine.run, aside)
        from kernelgap.cli import preflight

        try:
            check = partial(preflight.check, here=not on_slurm)
            return run_sweep(jobs, check, lambda _jobs, _workers, advance: self._launch_stock(planned, advance), aside)
        finally:
            folder = Path(self.settings.hydra.sweep.dir)
            for empty in (*folder.glob("[0-9]*"), folder):
                with suppress(OSError):  # only the empty ones go
                    empty.rmdir()

    def _plan(self, arguments: list[str], aside: Aside) -> Planned:
        from kernelgap.cli.compose import Composer
        from kernelgap.cli.plan import named, plan
        from kernelgap.cli.suiting import suited

        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        study = [f"{key}={value}" for key, value in self.params.items()]
        methods = {} if "method" in self.params else self.methods
        if methods:
            study.append(f"method={','.join(dict.fromkeys(chain(*methods.values())))}")
        planned = plan(composer := Composer(self.context.config_loader), study, arguments, name)
        if self.suit_folds:
            planned = suited(composer, planned, methods, arguments, aside)
        own = [word for word in self.settings.hydra.overrides.hydra if "hydra.sweeper." in word]
        return named(planned, [*arguments, *own])

    def _launch_stock(self, planned: Planned, advance: Callable[[int], None]) -> list[Outcome]:
        from kernelgap.cli import cluster
        from kernelgap.cli.sweep import recover

        if isinstance(self.engine, cluster.BaseSubmititLauncher):
            return cluster.run_all(self.engine, planned, advance)
        # The others say nothing until they end, but make a folder for each job that they start.
        folder, done = Path(self.settings.hydra.sweep.dir), threading.Event()

        def watch() -> None:
            seen = 0
            while not done.wait(0.5):
                started = len(list(folder.glob("[0-9]*")))
                advance(started - seen)
                seen = started

        threading.Thread(target=watch, daemon=True).start()
        try:
            return [ended.return_value for ended in self.engine.launch(list(map(list, planned)), initial_job_idx=0)]
        except Exception as error:
            return recover(list(planned.values()), f"The launcher stopped: {' '.join(str(error).split())[:300]}")
        finally:
            done.set()
