import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

if TYPE_CHECKING:
    from kernelgap.tracking.job import Job, Outcome


class CheckedSweeper(Sweeper):
    """Hydra's grid sweep, with every job checked before the first starts, and every failure reported."""

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        self.params = params or {}

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.context, self.settings = hydra_context, config
        self.engine = Plugins.instance().instantiate_launcher(
            hydra_context=hydra_context, task_function=task_function, config=config
        )

    def sweep(self, arguments: list[str]) -> list["Outcome"]:
        from kernelgap.cli.compose import Composer
        from kernelgap.cli.overrides import parse
        from kernelgap.errors import KernelgapError
        from kernelgap.tracking import location

        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        words = [*(f"{key}={value}" for key, value in self.params.items()), *arguments, f"tracking.sweep={name}"]
        (batch,) = BasicSweeper.split_arguments([parse(each) for each in words], None)
        if not batch:
            raise KernelgapError("The sweep has no jobs: one of its ranges is empty")
        jobs = list(map(Composer(self.context.config_loader).job, batch))
        if "slurm" in type(self.engine).__name__.lower() and any(
            location.sqlite_file(location.resolve(job.tracking["uri"])) for job in jobs
        ):
            raise KernelgapError(
                "Slurm jobs cannot share a SQLite store: its locks fail across machines, which corrupts "
                "it. Give an MLflow server as tracking.uri"
            )

        from kernelgap.cli.sweep import run_sweep

        if hasattr(self.engine, "run"):
            from kernelgap.cli import pool

            return run_sweep(jobs, pool.check, self.engine.run)
        from kernelgap.cli import preflight

        return run_sweep(jobs, preflight.check, lambda jobs, _, advance: self._launch_stock(batch, jobs, advance))

    def _launch_stock(
        self, batch: list[list[str]], jobs: Sequence["Job"], advance: Callable[[int], None]
    ) -> list["Outcome"]:
        """A stock launcher says nothing until it ends, but it makes a folder for each job that it starts."""
        from kernelgap.cli.sweep import recover

        folder, done = Path(self.settings.hydra.sweep.dir), threading.Event()

        def watch() -> None:
            seen = 0
            while not done.wait(0.5):
                started = len(list(folder.glob("[0-9]*")))
                advance(started - seen)
                seen = started

        threading.Thread(target=watch, daemon=True).start()
        try:
            return [each.return_value for each in self.engine.launch(batch, initial_job_idx=0)]
        except Exception as error:
            return recover(jobs, f"The launcher stopped: {' '.join(str(error).split())[:300]}")
        finally:
            done.set()
            for pickle in folder.glob(".submitit/*/*.pkl"):  # these hold whole configurations, secrets included
                pickle.unlink()
            for each in (*folder.glob("[0-9]*"), folder):
                with suppress(OSError):  # only the empty ones go
                    each.rmdir()
