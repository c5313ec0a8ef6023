"""Hydra's own settings: each one works, or is refused by name."""

import os
from collections.abc import Sequence
from typing import Any

from hydra.experimental.callback import Callback
from hydra.utils import get_class
from omegaconf import DictConfig, OmegaConf

from kernelgap.cli.compose import explained
from kernelgap.cli.overrides import key_of, parse
from kernelgap.errors import KernelgapError

OPTIMISERS = ("optuna", "nevergrad", "ax_sweeper")
STOCK = "Add -m hydra/launcher=basic, joblib or slurm"


def _refuse_callbacks(hydra: DictConfig, called: Sequence[str]) -> None:
    hooks = ("on_multirun_start", "on_multirun_end", "on_job_start", "on_job_end", "on_run_start", "on_run_end")
    for name, callback in (hydra.callbacks or {}).items():
        try:
            kind = get_class(callback["_target_"])
        except Exception as error:
            raise KernelgapError(f"hydra.callbacks.{name!s} cannot be loaded: {str(error).splitlines()[0]}") from None
        own = [hook for hook in hooks if getattr(kind, hook, None) not in (None, getattr(Callback, hook))]
        # One with hooks both for a run and for a sweep needs only those of the sweep.
        needed = [hook for hook in own if not hook.startswith("on_run")] or own
        if missed := [hook for hook in needed if hook not in called]:
            advice = "Use on_multirun_start and on_multirun_end, with -m" if "run" in missed[0] else STOCK
            raise KernelgapError(f"hydra.callbacks.{name!s} has {missed[0]}, which would never be called. {advice}")


def follow_or_refuse(whole: DictConfig, overrides: Sequence[str], multirun: bool) -> None:
    hydra = whole.hydra
    for override in overrides:
        if parse(override).is_hydra_override() and parse(override).is_sweep_override():
            raise KernelgapError(f"{key_of(override)} is one of Hydra's own settings, which cannot be swept")
        if not multirun and key_of(override).startswith(("hydra/launcher", "hydra.launcher", "hydra/sweeper")):
            raise KernelgapError(f"{key_of(override)} has no effect without -m")
    if any(name in hydra.sweeper["_target_"] for name in OPTIMISERS):
        raise KernelgapError(
            f"hydra/sweeper={hydra.runtime.choices['hydra/sweeper']} is not supported: it would tune on the held-out "
            "rows. Hyperparameters are inferred, and a grid is swept with -m"
        )
    if hydra.job.chdir:
        raise KernelgapError("hydra.job.chdir is not supported: runs keep their files in MLflow, not in a folder each")
    called = ["on_multirun_start", "on_multirun_end"] if multirun else []
    if multirun and hydra.runtime.choices["hydra/launcher"] != "local":  # Hydra itself runs these jobs
        _refuse_callbacks(hydra, [*called, "on_job_start", "on_job_end"])
        return
    _refuse_callbacks(hydra, called)
    variables: Any = OmegaConf.to_container(hydra.job.env_set)
    for name, value in variables.items():
        if "${" in str(value).replace("${oc.env:", ""):
            raise KernelgapError(f"hydra.job.env_set.{name} differs between jobs, which share their workers. {STOCK}")
        with explained():
            os.environ[name] = str(hydra.job.env_set[name])
