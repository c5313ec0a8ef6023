"""Jobs through submitit, where one that dies takes no other with it.

Hydra's own launcher gives up at the first failure, cancels nothing, and sends a sweep of any size as one array.
"""

import getpass
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import submitit
from hydra.core.singleton import Singleton
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from hydra_plugins.hydra_submitit_launcher.submitit_launcher import BaseSubmititLauncher, SlurmLauncher

from kernelgap.errors import KernelgapError
from kernelgap.tracking.job import Job, Outcome

SECONDS_BETWEEN_QUERIES = 10  # of the queue, which the whole cluster shares


def _slurm(*command: str) -> str | None:
    """Its output, or None if the controller did not answer."""
    result = subprocess.run(command, capture_output=True, text=True)
    return None if result.returncode else result.stdout


def _largest_array() -> int:
    limits = re.findall(r"(?:MaxArraySize\s*= |max_array_tasks=)(\d+)", _slurm("scontrol", "show", "config") or "")
    return max(1, min(map(int, limits), default=1000))


def _executor(launcher: BaseSubmititLauncher, kind: str) -> submitit.AutoExecutor:
    settings = dict(launcher.params)
    folder, requeues = settings.pop("submitit_folder"), settings.pop("max_num_timeout", 0)
    try:
        executor = submitit.AutoExecutor(folder, cluster=kind, slurm_max_num_timeout=requeues)
    except RuntimeError:
        raise KernelgapError("Slurm's commands are not on the PATH. Start the sweep from a login node") from None
    general = BaseQueueConf.__dataclass_fields__
    executor.update_parameters(
        **{key if key in general else f"{kind}_{key}": setting for key, setting in settings.items()}
    )
    return executor


def _outcome(task: submitit.Job, job: Job) -> Outcome:
    if task.paths.result_pickle.exists() and not task.exception():
        return task.result().return_value
    return Outcome(
        job, error=f"Its task {task.job_id} was killed, or ran out of memory or time: see {task.paths.stderr}"
    )


def _ended(tasks: list[submitit.Job], on_slurm: bool) -> Iterator[submitit.Job]:
    """Each task as it ends. Without accounting, only the queue shows that one which left no result is gone."""
    waiting, gone, due = list(tasks), set[str](), 0.0
    while waiting:
        dead: set[str] = set()
        if on_slurm and time.monotonic() > due:
            due = time.monotonic() + SECONDS_BETWEEN_QUERIES
            if (queue := _slurm("squeue", "--all", "-hr", "-o%i", f"--user={getpass.getuser()}")) is not None:
                # A result may reach a shared folder after its task has left the queue, so it gets until the next look.
                absent = {task.job_id for task in waiting} - set(queue.split())
                dead, gone = absent & gone, absent
        for task in list(waiting):
            if task.job_id in dead or (task.paths.result_pickle.exists() if on_slurm else task.done()):
                waiting.remove(task)
                yield task
        time.sleep(0.5 if waiting else 0)


def run_all(
    launcher: BaseSubmititLauncher, jobs: dict[tuple[str, ...], Job], advance: Callable[[int], None]
) -> list[Outcome]:
    """In arrays as large as the cluster takes, one after another. Whatever stops the sweep cancels its tasks."""
    on_slurm = isinstance(launcher, SlurmLauncher)
    executor = _executor(launcher, "slurm" if on_slurm else "local")
    numbered, size = list(enumerate(jobs)), _largest_array() if on_slurm else len(jobs)
    sent: dict[submitit.Job, tuple[str, ...]] = {}
    outcomes: dict[tuple[str, ...], Outcome] = {}
    try:
        for start in range(0, len(jobs), size):
            tasks = _submit(executor, launcher, part := numbered[start : start + size])
            sent |= zip(tasks, (overrides for _, overrides in part), strict=True)
            for task in _ended(tasks, on_slurm):
                outcomes[sent[task]] = _outcome(task, jobs[sent[task]])
                advance(1)
    finally:
        _cancel([task for task in sent if sent[task] not in outcomes], on_slurm)
        for task in sent:  # these hold whole configurations, secrets included
            task.paths.submitted_pickle.unlink(missing_ok=True)
            task.paths.result_pickle.unlink(missing_ok=True)
    return [outcomes[overrides] for overrides in jobs]


def _submit(
    executor: submitit.AutoExecutor, launcher: BaseSubmititLauncher, part: Sequence[tuple[int, tuple[str, ...]]]
) -> list[submitit.Job]:
    state: Any = Singleton.get_state()
    calls = [(list(overrides), "hydra.sweep.dir", number, f"job_id_for_{number}", state) for number, overrides in part]
    try:
        return executor.map_array(launcher, *zip(*calls, strict=True))
    except submitit.core.utils.FailedJobError as error:
        raise KernelgapError(f"Slurm refused the jobs: {' '.join(str(error).split())[:300]}") from None


def _cancel(tasks: list[submitit.Job], on_slurm: bool) -> None:
    if on_slurm and tasks:
        _slurm("scancel", *{task.job_id.partition("_")[0] for task in tasks})
    elif not on_slurm:
        for task in tasks:
            task.cancel(check=False)
