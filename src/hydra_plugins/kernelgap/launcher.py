from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

if TYPE_CHECKING:
    from kernelgap.tracking.job import Job, Outcome


class LocalLauncher(Launcher):
    """Runs jobs in `n_jobs` processes; by default as many as keep the cores busy."""

    def __init__(self, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        from kernelgap.cli import pool
        from kernelgap.errors import KernelgapError

        if self.n_jobs is not None and (not isinstance(self.n_jobs, int) or self.n_jobs < 1):
            raise KernelgapError(f"hydra.launcher.n_jobs must be at least 1, or null, not {self.n_jobs}")
        self.context = hydra_context
        pool.warm_up()

    def run(self, jobs: Sequence[Job], workers: int, advance: Callable[[int], None]) -> list[Outcome]:
        from kernelgap.cli import pool

        outcomes = {}
        with closing(pool.run_all(jobs, self.n_jobs or workers)) as ended:
            for number, outcome in ended:
                outcomes[number] = outcome
                advance(1)
        return [outcomes[number] for number in range(len(jobs))]

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        """For stock sweepers."""
        from kernelgap.cli import pool
        from kernelgap.cli.compose import Composer
        from kernelgap.errors import KernelgapError

        jobs = list(map(Composer(self.context.config_loader).job, job_overrides))
        outcomes = self.run(jobs, pool.check(jobs), lambda _: None)
        return [
            JobReturn(
                overrides,
                status=JobStatus.FAILED if outcome.error else JobStatus.COMPLETED,
                _return_value=KernelgapError(outcome.error) if outcome.error else outcome,
            )
            for overrides, outcome in zip(job_overrides, outcomes, strict=True)
        ]
