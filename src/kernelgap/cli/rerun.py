"""`kernelgap rerun`: a run again from its stored configuration."""

import argparse
import math
import re
from contextlib import suppress
from dataclasses import fields
from typing import Any

import pandas as pd
import yaml
from omegaconf import DictConfig, OmegaConf

from kernelgap.cli import preflight, tables
from kernelgap.cli.compose import Composer, apply, config_loader, job_from
from kernelgap.cli.launch import run_one
from kernelgap.cli.naming import is_auto
from kernelgap.cli.overrides import completed, key_of, names_gp, parse, tidy
from kernelgap.cli.plan import refuse_idle
from kernelgap.data import Holdout
from kernelgap.errors import KernelgapError
from kernelgap.evaluation.identity import METHOD
from kernelgap.methods.building import check_trusted
from kernelgap.methods.storage import from_format_2
from kernelgap.tracking.job import GROUPS, METHOD_GROUPS, Job
from kernelgap.tracking.store import Row, Store, explained

TOLERANCE = 1e-9
CUTS = {"seed", *(f"dataset.{field.name}" for field in fields(Holdout))}


def _literal(node: Any) -> Any:
    """A stored ${...} is text: resolved, it could read this user's environment."""
    if isinstance(node, dict):
        return {key: _literal(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_literal(item) for item in node]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", node) if isinstance(node, str) else node


def _overridden(composer: Composer, stored: dict[str, Any], chosen: dict[str, str], overrides: list[str]) -> DictConfig:
    """A group that is chosen anew replaces the stored one, with whatever groups that choice implies."""
    config = OmegaConf.create(_literal(stored))
    defaults, default_whole = composer.compose([])
    if "model" in config and config.model.get("noise_std") == config.dataset.get("noise_std"):
        config.model.noise_std = OmegaConf.to_container(defaults.model)["noise_std"]  # type: ignore[call-overload, index]
    groups = [override for override in overrides if composer.is_group(override)]
    was_auto = is_auto(stored) and "method" not in map(key_of, groups)
    if was_auto and any(map(names_gp, overrides)) and "kernel" not in map(key_of, groups):
        groups.append("kernel=matern")
    if groups:
        fresh, whole = composer.compose(groups)
        named, now = {key_of(group) for group in groups}, whole.hydra.runtime.choices
        for group in GROUPS:
            if (
                group in named
                or now[group] != default_whole.hydra.runtime.choices[group]
                or ("method" in named and group != "dataset")
            ):
                config[group], chosen[group] = OmegaConf.to_container(fresh[group]), now[group]
        if named - {"dataset"}:  # the method is another one now
            config.pop("method", None)
            if is_auto(stored) and "_target_" not in config.model:  # its constraints hold for the named GP too
                constraints = OmegaConf.to_container(config.model)
                config.model = OmegaConf.to_container(fresh.model) | constraints  # type: ignore[operator]
            for group in (group for group in (*METHOD_GROUPS, "method") if group in fresh and group not in config):
                config[group], chosen[group] = OmegaConf.to_container(fresh[group]), now[group]
            chosen["method"] = now["method"]
            config.tracking.tags = {
                key: tag for key, tag in config.tracking.tags.items_ex(False) if key != "role"
            } | dict(fresh.tracking.tags)
    for group in (group for group in GROUPS if group in config):  # a built-in option takes the keys that it has gained
        with suppress(KernelgapError):
            known = composer.defaults({group: chosen[group]})[0][group]
            for word in overrides:
                if (key := key_of(word).removeprefix(f"{group}.")) in known and key not in config[group]:
                    config[group][key] = known[key]
    OmegaConf.set_struct(config, True)
    for override in overrides:
        if parse(override).is_sweep_override():
            raise KernelgapError(f"rerun makes one run, and {override} has several values")
        if override not in groups:
            apply(config, override)
    return config


def _check_data(job: Job, before: Row, overrides: list[str]) -> None:
    """Only a change that the overrides ask for is expected."""
    asked = {key for key in map(key_of, overrides) if key.startswith(("dataset", "seed")) and key != "dataset.path"}
    if asked <= CUTS and "tags.kernelgap.data" in before:
        experiment = preflight.check_config(job)
        data = experiment.load(experiment.seed)
        source = before["tags.kernelgap.source"]  # empty if the seed draws the data
        changed = source not in ("", data.source) if asked else data.hash != before["tags.kernelgap.data"]
        if changed:
            raise KernelgapError(
                f"The data has changed since run {before['run_id']}. "
                "Add --accept-changed-data to run on it as it is now"
            )


def _print_differences(before: Row, after: Row) -> None:
    names = sorted(
        key
        for key in before.keys() | after.keys()
        if key.startswith("metrics.") and not key.startswith("metrics.seconds")
    )
    pairs = {key: (before.get(key, math.nan), after.get(key, math.nan)) for key in names}
    changed = [
        (key.removeprefix("metrics."), f"{old:.10g}", f"{new:.10g}")
        for key, (old, new) in pairs.items()
        if not math.isclose(old, new, rel_tol=TOLERANCE)
    ]
    if not changed:
        print(f"Reproduced: all {len(names)} metrics are the same as those of run {before['run_id']}.")
        return
    inputs = [
        key
        for key in after
        if key.startswith(
            ("params.", "tags.version.", "tags.kernelgap.code", "tags.kernelgap.data", "tags.kernelgap.host")
        )
        and not key.startswith("params.tracking")
    ]
    causes = [
        (key.partition(".")[2], str(before.get(key, "")), str(after[key]))
        for key in inputs
        if before.get(key) != after[key]
    ]
    tables.print_table(
        f"\nWhat differs from run {before['run_id']}", pd.DataFrame(causes + changed, columns=["", "before", "now"])
    )


def _without_priors(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    kept = {key: _without_priors(value) for key, value in node.items() if key not in ("median", "spread")}
    return kept or None


def _from_format_1(stored: dict[str, Any]) -> None:
    """Its sized folds were adjacent, and its `optimize` ignored priors."""
    if None not in (stored["dataset"].get("fold"), stored["dataset"].get("holdout_size")):
        stored["dataset"]["adjacent"] = True
    if stored["inference"]["_target_"].endswith(".Optimize"):
        stored.update({group: _without_priors(stored[group]) for group in ("kernel", "model")})


def main(arguments: argparse.Namespace) -> int:
    store = Store.open(arguments.tracking_uri)
    overrides = completed([tidy(override) for override in arguments.overrides])
    with explained(store.uri):
        before = store.run(arguments.run_id)
        with store.artifact(arguments.run_id, "config.yaml") as file:
            stored = yaml.safe_load(file.read_text(encoding="utf-8"))
    if not arguments.trust:
        check_trusted(stored)
    if before.get("tags.kernelgap.format") == "1":
        _from_format_1(stored)
    if before.get("tags.kernelgap.format") in ("1", "2"):
        stored = from_format_2(stored)
        if stored["dataset"]["_target_"] == "kernelgap.data.csv":
            stored["dataset"]["copies"] = "keep"
    # The new run goes to the store that was asked for, never to one that the stored config names.
    stored["tracking"] |= {"uri": store.uri, "resume": False}
    chosen = {group: before.get(f"params.{group}", "") for group in (*GROUPS, "method", "experiment")}
    composer = Composer(config_loader(arguments.config_dir))
    config = _overridden(composer, stored, chosen, overrides)
    flags = {
        "--trust": arguments.trust,
        f"--config-dir={arguments.config_dir}": arguments.config_dir,
        f"--tracking-uri={store.uri}": arguments.tracking_uri,
        "--accept-changed-data": arguments.accept_changed_data,
    }
    words = ["rerun", arguments.run_id, *(flag for flag, given in flags.items() if given), *overrides]
    same_method = not any(key_of(override).partition(".")[0] in (*METHOD_GROUPS, "method") for override in overrides)
    try:
        job = job_from(
            config, chosen, words, composer.defaults, before.get(f"tags.{METHOD}", "") if same_method else ""
        )
    except KernelgapError:  # the files of the user's own options are not at hand, and the run needs only its config
        job = job_from(config, chosen, words, composer.defaults, " ".join(chosen[group] for group in METHOD_GROUPS))
    refuse_idle([job], overrides)
    if not arguments.accept_changed_data:
        _check_data(job, before, overrides)
    _print_differences(before, run_one(job).run or {})
    return 0
