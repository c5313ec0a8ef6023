"""`kernelgap [-m] OVERRIDES`: one run, or a sweep."""

import argparse
import copy
import os
import signal
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from kernelgap.cli import features
from kernelgap.cli.compose import CONFIG_NAME, Composer, apply, config_loader, explained, job_of_hydra
from kernelgap.cli.overrides import completed, key_of, parse, tidy
from kernelgap.cli.plan import refuse_idle
from kernelgap.errors import KernelgapError
from kernelgap.tracking.job import Job, Outcome
from kernelgap.tracking.secrets import redact


def task(config: DictConfig) -> Outcome:
    """What a stock launcher runs, perhaps on another machine."""
    from kernelgap.tracking.execute import execute

    sys.path += [
        folder for folder in os.environ.get("KERNELGAP_PATH", "").split(os.pathsep) if folder and folder not in sys.path
    ]
    if "SUBMITIT_EXECUTOR" in os.environ:  # submitit ignores the signal with which a task is cancelled
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    outcome = execute(job := job_of_hydra(config))
    if outcome.error and not job.sweep:  # a stock sweeper hears of a failure only as an exception
        raise KernelgapError(outcome.error)
    return outcome


def run_one(job: Job) -> Outcome:
    from kernelgap.cli import preflight, tables
    from kernelgap.tracking.execute import execute
    from kernelgap.tracking.store import Store

    preflight.check_config(job)
    store = Store.open(job.tracking["uri"], create=True)
    runs = store.prepare(str(job.tracking["experiment"]))
    outcome = execute(job)
    if outcome.error:
        raise KernelgapError(outcome.error)
    tables.print_run(outcome)
    print(f"Runs: {runs}", file=sys.stderr)
    return outcome


def _values(override: str) -> list[str]:
    parsed = parse(override)
    if not parsed.is_sweep_override():
        return [override]
    return (
        [f"{parsed.get_key_element()}={value}" for value in parsed.sweep_string_iterator()]
        if parsed.is_discrete_sweep()
        else []
    )


def _sweep(composer: Composer, whole: DictConfig, overrides: Sequence[str]) -> None:
    config = copy.deepcopy(whole)
    for override in overrides:  # a study's range of folds follows it
        if key_of(override) == "dataset.folds":
            if type(parse(override).value()) is not int or parse(override).value() < 1:  # type: ignore[operator]
                raise KernelgapError(f"{override} is not valid: expected a whole number from 1 up")
            apply(config, override)
    config.hydra.mode = RunMode.MULTIRUN
    HydraConfig.instance().set_config(config)
    callbacks = Callbacks(config)
    callbacks.on_multirun_start(config=config, config_name=CONFIG_NAME)
    with explained():
        sweeper = Plugins.instance().instantiate_sweeper(
            config=config, hydra_context=HydraContext(composer.loader, callbacks), task_function=task
        )
        try:
            sweeper.sweep([override for override in overrides if not parse(override).is_hydra_override()])
        finally:  # a stock sweeper writes the overrides there, secrets included
            Path(config.hydra.sweep.dir, "multirun.yaml").unlink(missing_ok=True)
    callbacks.on_multirun_end(config=config, config_name=CONFIG_NAME)


def _launch(composer: Composer, overrides: list[str], arguments: argparse.Namespace) -> None:
    # Hydra would check every value against the default options; each job is checked against its own instead.
    config, whole = composer.compose(
        [first for override in overrides if composer.is_structural(override) for first in _values(override)[:1]]
    )
    swept = [override for override in overrides if parse(override).is_sweep_override()]
    if arguments.cfg:
        for override in overrides:
            if not composer.is_structural(override) and override not in swept:
                apply(config, override)
        if whole.hydra.mode != RunMode.MULTIRUN:  # a study's own sweep says what its runs are
            composer.with_default_method(config, dict(whole.hydra.runtime.choices), overrides)
        with explained():
            job = {} if arguments.cfg == "hydra" else redact(OmegaConf.to_container(config, resolve=arguments.resolve))
        hydra = {} if arguments.cfg == "job" else {"hydra": redact(OmegaConf.to_container(whole.hydra))}
        print(OmegaConf.to_yaml(hydra | job), end="")
        return
    multirun = arguments.multirun or whole.hydra.mode == RunMode.MULTIRUN
    features.follow_or_refuse(whole, overrides, multirun)
    if multirun:
        _sweep(composer, whole, overrides)
    elif swept:
        key, _, value = swept[0].partition("=")
        raise KernelgapError(
            f"{swept[0]} has several values. Add -m to sweep them; or write a list as '{key}=[{value}]', "
            f"and text as '{key}=\"{value}\"'"
        )
    else:
        refuse_idle([job := composer.job(overrides)], overrides)
        run_one(job)


def main(arguments: argparse.Namespace) -> int:
    if arguments.resolve and not arguments.cfg:
        raise KernelgapError("--resolve has no effect without --cfg")
    composer = Composer(config_loader(arguments.config_dir))
    overrides = completed([composer.expanded(tidy(override)) for override in arguments.overrides])
    # These keys change what a study sweeps, so their values run in turn.
    turns = [
        _values(override) if arguments.multirun and key_of(override) in ("experiment", "dataset.folds") else [override]
        for override in overrides
    ]
    for turn in product(*turns):
        _launch(composer, list(turn), arguments)
    return 0
