"""Which of a sweep's overrides each job gets. One that has an effect on no job is an error."""

import shlex
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper

from kernelgap.cli.compose import Composer
from kernelgap.cli.naming import is_auto, is_rival
from kernelgap.cli.overrides import key_of, names_gp, of_gp, parse, quoted
from kernelgap.errors import KernelgapError
from kernelgap.tracking.job import Job
from kernelgap.tracking.secrets import redact_override

CUTS = ("holdout_size", "holdout_from", "holdout_to", "holdout_by")
MAX_LABEL = 200

type Planned = dict[tuple[str, ...], Job]
"""Each job by its overrides."""


def idle_keys(dataset: Mapping[str, Any]) -> dict[str, str]:
    """The holdout keys that are set and have no effect, each with the reason."""
    idle: dict[str, str] = {}
    if "holdout" in dataset and dataset.get("fold") is None:
        idle |= dict.fromkeys(("folds", "adjacent"), "without dataset.fold or experiment=compare")
    if dataset.get("holdout_from") is not None or dataset.get("holdout_to") is not None:
        idle["holdout_size"] = "beside dataset.holdout_from or dataset.holdout_to"
    if dataset.get("holdout") == "thirds":
        idle["folds"] = "with dataset.holdout=thirds, which has a fold for each input"
    if dataset.get("holdout") == "none":
        idle |= dict.fromkeys(CUTS, "with dataset.holdout=none")
    if "holdout" in dataset and dataset.get("split") is not None:
        keys = (*CUTS, "id_size") if dataset["holdout"] == "none" else (*CUTS, "id_size", "holdout")
        idle |= dict.fromkeys(keys, "beside dataset.split, which makes every cut")
    return {f"dataset.{key}": reason for key, reason in idle.items() if dataset.get(key) not in (None, 0)}


def refuse_idle(jobs: Sequence[Job], typed: Sequence[str]) -> None:
    idle = [idle_keys(job.config["dataset"]) for job in jobs]
    for word in typed:
        if not any(_takes(job.config, word) for job in jobs):
            keys = ", ".join(f"method.{key}" for key in jobs[0].config["method"] if key != "_target_")
            why = "chooses its own" if is_auto(jobs[0].config) else f"takes only {keys}" if keys else "has no keys"
            raise KernelgapError(f"{key_of(word)} has no effect on method={jobs[0].method}, which {why}")
    for key in map(key_of, typed):
        if all(key in own for own in idle):
            raise KernelgapError(f"{key} has no effect {idle[0][key]}. Leave it out")


def _takes(config: Mapping[str, Any], word: str) -> bool:
    """A method that is a class takes no key of a GP, but for those that constrain `auto`."""
    return "method" not in config or not (names_gp if is_auto(config) else of_gp)(word)


def _method(words: Sequence[str]) -> str | None:
    return next((parse(word).value() for word in words if key_of(word) == "method"), None)  # type: ignore[return-value]


def _lacks(config: Mapping[str, Any], word: str) -> bool:
    if key_of(word) == "method.period":  # every method that is a class is asked for it
        return "method" not in config
    node: Any = config
    for name in key_of(word).split("."):
        if not isinstance(node, Mapping) or name not in node:
            return not word.startswith("+")
        node = node[name]
    return False


def _optimises(composer: Composer, method: str) -> bool:
    config, options = composer.defaults({"method": method})
    return options["inference"] == "optimize" and not is_rival(config)


def _shared_out(composer: Composer, batch: list[list[str]], typed_keys: set[str]) -> list[list[str]]:
    """A rival stays as it is beside other methods, and a method's key goes to the methods that have it."""
    methods = {_method(words) for words in batch}
    files = {name: composer.defaults({"method": name})[0] for name in methods if name}
    rivals = {name for name, config in files.items() if is_rival(config) or "method" in config}
    if rivals == methods:
        rivals = set()
    # A study of kernels against rivals tests the user's kernel in place of its own.
    replaced = bool(rivals) and "kernel" in typed_keys and "method" not in typed_keys
    planned, lacking, taken = [], [], set()
    for words in batch:
        method = _method(words) or ""
        if method and "inference" not in typed_keys and not _optimises(composer, method):
            words = [word for word in words if word != "inference=auto"]  # a study's, which replaces optimize alone
        if method in rivals and not (replaced and is_auto(files[method])):
            words = [word for word in words if not of_gp(word) or (is_auto(files[method]) and not names_gp(word))]
        elif replaced:
            words = [
                word
                for word in words
                if key_of(word) != "method" and (word != "inference=auto" or "inference" in typed_keys)
            ]
        config, options = composer.unresolved([word for word in words if composer.is_structural(word)])
        keys = [
            word
            for word in words
            if (of_gp(word) or key_of(word).startswith("method.")) and not composer.is_group(word)
        ]
        planned.append(words)
        lacking.append(
            ({key_of(word) for word in keys if _lacks(config, word)}, options.get("method") or options["kernel"])
        )
        taken |= set(map(key_of, keys)) - lacking[-1][0]
    without = defaultdict(set)
    for words, (keys_lacked, name) in zip(planned, lacking, strict=True):
        for key in keys_lacked & taken:
            without[key].add(name)
            words[:] = [word for word in words if key_of(word) != key]
    for key, names in without.items():
        print(f"{key} is not a key of {', '.join(sorted(names))}, which will run without it.", file=sys.stderr)
    return planned


def plan(composer: Composer, study: Sequence[str], typed: Sequence[str], sweep: str) -> Planned:
    """`study` holds what the experiment's own file sweeps."""
    words = [*study, *typed, f"tracking.sweep={sweep}"]
    (batch,) = BasicSweeper.split_arguments([parse(word) for word in words], None)
    if not batch:
        raise KernelgapError("The sweep has no jobs: one of its ranges is empty")
    batch = _shared_out(composer, [list(combination) for combination in batch], set(map(key_of, typed)))
    jobs = {words: composer.job(words) for words in dict.fromkeys(map(tuple, batch))}
    refuse_idle(list(jobs.values()), typed)
    planned = {}
    for overrides, job in jobs.items():
        idle = idle_keys(job.config["dataset"])
        kept = tuple(word for word in overrides if key_of(word) not in idle)
        planned[kept] = job if kept == overrides else composer.job(kept)
    return planned


def named(planned: Planned, typed: Sequence[str]) -> Planned:
    """With the sweep's command, and a label for each job that would share its name. Overrides carry both."""
    flags = [word for word in next(iter(planned.values())).arguments if word.startswith("--")]
    configs = {job.method: job.config for job in planned.values()}.values()
    typed = [word for word in typed if key_of(word) != "tracking.resume"]
    for config in configs:  # a secret may be a key of one method alone
        typed = [redact_override(word, config) for word in typed]
    command = shlex.join(["kernelgap", "-m", *flags, *typed])
    shared: dict[str, set[str]] = {}
    for words, job in planned.items():
        shared[job.name] = shared.get(job.name, set(words)) & set(words)
    jobs = {}
    for words, job in planned.items():
        label = " ".join(redact_override(word, job.config) for word in words if word not in shared[job.name])[
            :MAX_LABEL
        ]
        told = (f"+tracking.sweep_command={quoted(command)}", f"+tracking.label={quoted(label)}")
        jobs[*words, *told] = replace(job, sweep_command=command, label=label)
    return jobs
