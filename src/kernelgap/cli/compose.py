"""From overrides to jobs, composing once for each choice of groups."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, cast

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ValueType
from hydra.core.utils import JobRuntime, setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from kernelgap.cli.main import CONF
from kernelgap.cli.naming import CONSTRAINTS, Defaults, is_auto, is_rival, method_name
from kernelgap.cli.overrides import key_of, names_gp, parse, quoted
from kernelgap.errors import KernelgapError, choices
from kernelgap.tracking.job import GROUPS, METHOD_GROUPS, Job

CONFIG_NAME = "config"
NOT_REPEATED = ("hydra", "tracking.resume", "tracking.sweep", "tracking.label")


def config_loader(config_dir: str | None) -> ConfigLoaderImpl:
    setbase("1.3")
    setup_globals()
    JobRuntime().set("name", "kernelgap")
    search_path = create_config_search_path(str(CONF))
    if config_dir is not None:
        folder = Path(config_dir).resolve()
        if not folder.is_dir():
            raise KernelgapError(f"--config-dir {config_dir} is not a folder")
        for file in folder.glob("*/*.yaml"):
            if (CONF / file.relative_to(folder)).exists() and folder != CONF.resolve():
                raise KernelgapError(
                    f"{file} has the name of a built-in option, which Hydra would use in its place. Rename it"
                )
        search_path.prepend("command-line", f"file://{folder}", SearchPathQuery(provider="schema"))
    return ConfigLoaderImpl(search_path)


@contextmanager
def explained() -> Iterator[None]:
    """Hydra's and OmegaConf's errors in a line."""
    try:
        yield
    except MissingConfigException as error:
        group, _, option = (error.missing_cfg_file or "").rpartition("/")
        raise KernelgapError(
            f"{group}={option} is unknown. {choices(option, error.options or [])}\nYour own files are "
            "found through --config-dir"
        ) from None
    except MissingMandatoryValue as error:
        raise KernelgapError(f"{error.full_key} is required") from None
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise KernelgapError(" ".join(str(error).split("\n\n")[0].split())) from None


def apply(config: DictConfig, override: str) -> None:
    try:
        ConfigLoaderImpl._apply_overrides_to_config([parse(override)], config)
    except HydraException as error:
        if not str(error).startswith("Could not override"):
            raise KernelgapError(f"{override} does not fit: {str(error.__cause__ or error).splitlines()[0]}") from None
        node, path = config, parse(override).key_or_group.split(".")
        while len(path) > 1 and path[0] in node and isinstance(node[path[0]], DictConfig):
            node = node[path.pop(0)]
        keys = [str(key) for key in node if key != "_target_"] + (["method", "experiment"] if node is config else [])
        parts = cast(Any, OmegaConf.to_container(node))
        owners = [key for key, part in parts.items() if isinstance(part, dict) and path[0] in part]
        of_table = override.startswith(("dataset.path=", "dataset.x=", "dataset.y="))
        hint = "\nYour own table needs dataset=csv" if of_table else ""
        if owners and node is config:
            hint = f"\nThere is a key {owners[0]}.{path[0]}"
        raise KernelgapError(
            f"{parse(override).key_or_group} is not a known key. {choices(path[0], dict.fromkeys(keys))}{hint}"
        ) from None


def job_from(
    config: DictConfig, chosen: dict[str, Any], arguments: Sequence[str], defaults: Defaults, method: str = ""
) -> Job:
    """`defaults` names the job's method, unless its name is known."""
    with explained():
        resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    resolved.pop("hydra", None)
    of_sweep = {key: resolved.get("tracking", {}).pop(key, None) or "" for key in ("sweep", "sweep_command", "label")}
    named = {group: str(chosen[group]) for group in (*GROUPS, "method", "experiment") if chosen.get(group)}
    if isinstance(resolved.get("method"), dict):  # a class, which stands in for the GP
        if "_target_" not in resolved["method"]:
            key = next(iter(resolved["method"]), "")
            raise KernelgapError(f"method.{key} is for auto, and rivals such as method=ets. A GP has kernel.{key}")
        if is_auto(resolved):
            resolved["model"] = {key: resolved["model"].get(key) for key in CONSTRAINTS}
        for group in ("kernel", "inference") if is_auto(resolved) else METHOD_GROUPS:
            resolved.pop(group, None)
            named.pop(group, None)
    job = Job(
        resolved,
        named,
        tuple(argument for argument in arguments if not argument.lstrip("+~").startswith(NOT_REPEATED)),
        method,
        **of_sweep,
    )
    if method:
        return job
    method, true = method_name(resolved, named, defaults)
    if not true and is_rival(resolved):
        del resolved["tracking"]["tags"]["role"]
    return replace(job, method=method)


def job_of_hydra(config: DictConfig) -> Job:
    """The job that a stock launcher has composed."""
    hydra = HydraConfig.get()
    flags = _flags([(source.provider, source.path) for source in hydra.runtime.config_sources])
    composer, overrides = _composer(flags[0].partition("=")[2] if flags else None), list(hydra.overrides.task)
    chosen = composer.with_default_method(config, dict(hydra.runtime.choices), overrides)
    return job_from(config, chosen, [*flags, *overrides], composer.defaults)


@cache
def _composer(config_dir: str | None) -> Composer:
    return Composer(config_loader(config_dir))


def _flags(sources: list[tuple[str, str]]) -> list[str]:
    return [f"--config-dir={path.removeprefix('file://')}" for provider, path in sources if provider == "command-line"]


class Composer:
    """Hydra takes 45 ms to compose a job. Copying a composed config and setting a few values takes about one."""

    def __init__(self, loader: ConfigLoader) -> None:
        self.loader = cast(ConfigLoaderImpl, loader)
        self.flags = _flags([(source.provider, source.path) for source in loader.get_search_path().get_path()])
        self._composed: dict[tuple[str, ...], tuple[DictConfig, DictConfig]] = {}
        self._unresolved: dict[tuple[str, ...], tuple[dict[str, Any], dict[str, str]]] = {}
        self._groups: dict[str, bool] = {}

    def is_group(self, override: str) -> bool:
        parsed = parse(override)
        if (key := parsed.key_or_group) not in self._groups:
            self._groups[key] = self.loader.repository.group_exists(key)
        return self._groups[key] and (parsed.is_sweep_override() or not isinstance(parsed.value(), dict))

    def is_structural(self, override: str) -> bool:
        """Whether Hydra itself must see it when it composes."""
        return self.is_group(override) or bool(re.match(r"hydra[./]", parse(override).key_or_group))

    def _compose(self, overrides: Sequence[str]) -> tuple[DictConfig, DictConfig]:
        if (key := tuple(overrides)) not in self._composed:
            with explained():
                whole = self.loader.load_configuration(CONFIG_NAME, list(overrides), RunMode.RUN)
            plain = OmegaConf.masked_copy(whole, [str(name) for name in whole if name != "hydra"])
            OmegaConf.set_struct(plain, True)
            self._composed[key] = plain, whole
        return self._composed[key]

    def compose(self, overrides: Sequence[str]) -> tuple[DictConfig, DictConfig]:
        """A copy of the config for these structural overrides, and its hydra node."""
        plain, whole = self._compose(overrides)
        HydraConfig.instance().cfg = cast(Any, whole)  # for ${hydra:...}
        return copy.deepcopy(plain), whole

    def unresolved(self, overrides: Sequence[str]) -> tuple[dict[str, Any], dict[str, str]]:
        """The config for these structural overrides, to read, and the option of each group."""
        if (key := tuple(overrides)) not in self._unresolved:
            plain, whole = self._compose(overrides)
            self._unresolved[key] = cast(Any, OmegaConf.to_container(plain)), dict(whole.hydra.runtime.choices)
        return self._unresolved[key]

    def defaults(self, options: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, str]]:
        return self.unresolved([f"{group}={quoted(option)}" for group, option in options.items()])

    def expanded(self, override: str) -> str:
        """A glob as the options that it matches."""
        if parse(override).value_type != ValueType.GLOB_CHOICE_SWEEP:
            return override
        options = list(OverridesParser.create(self.loader).parse_overrides([override])[0].sweep_string_iterator())
        if not options:
            raise KernelgapError(
                f"{override} matches no option. {choices('', self.loader.get_group_options(key_of(override)))}"
            )
        return f"{override.partition('=')[0]}=choice({','.join(options)})"

    def job(self, overrides: Sequence[str]) -> Job:
        config, whole = self.compose([override for override in overrides if self.is_structural(override)])
        for override in overrides:
            if not self.is_structural(override):
                apply(config, override)
        chosen = self.with_default_method(config, dict(whole.hydra.runtime.choices), overrides)
        return job_from(config, chosen, [*self.flags, *overrides], self.defaults)

    def with_default_method(
        self, config: DictConfig, chosen: dict[str, Any], overrides: Sequence[str]
    ) -> dict[str, Any]:
        """Give `auto` to a config that names nothing of a GP, and return the option of each group."""
        if chosen.get("method") or any(map(names_gp, overrides)) or self._files_name_gp(config, chosen):
            return chosen
        with open_dict(config):
            config.method = OmegaConf.merge(self.defaults({"method": "auto"})[0]["method"], config.get("method", {}))
        return chosen | {"method": "auto"}

    def _files_name_gp(self, config: DictConfig, chosen: dict[str, Any]) -> bool:
        """An experiment may choose the very options that are the default. Only a named GP runs on a GPU."""
        given, default = cast(Any, OmegaConf.to_container(config)), self.unresolved([])[0]
        if given.get("device") != "cpu" or "_target_" in (given.get("method") or {}):
            return True
        given["model"] = given.get("model", {}) | {key: default["model"][key] for key in CONSTRAINTS}
        if any(given.get(group) != default[group] for group in METHOD_GROUPS):
            return True
        study = chosen.get("experiment") and self.loader.repository.load_config(f"experiment/{chosen['experiment']}")
        return any(
            getattr(entry, "group", "").strip("/") in METHOD_GROUPS for entry in (study and study.defaults_list) or ()
        )
