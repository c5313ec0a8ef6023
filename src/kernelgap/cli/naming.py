"""A name for a job's method that is true of it, whatever was overridden."""

from collections.abc import Callable, Mapping
from typing import Any

from kernelgap.tracking.job import METHOD_GROUPS, flatten
from kernelgap.tracking.secrets import redact

type Defaults = Callable[[Mapping[str, str]], tuple[dict[str, Any], dict[str, str]]]
"""The unresolved config, and the option of every group, that these options give when no key is overridden."""

AUTO = "kernelgap.methods.Auto"
CONSTRAINTS = ("warp", "outliers", "noise", "noise_std")
"""The keys of the model that `auto` takes."""


def is_auto(config: Mapping[str, Any]) -> bool:
    return isinstance(method := config.get("method"), Mapping) and method.get("_target_") == AUTO


def is_rival(config: Mapping[str, Any]) -> bool:
    return config["tracking"]["tags"].get("role") == "rival"


def _changes(config: Mapping[str, Any], default: Mapping[str, Any]) -> list[str]:
    """The keys that make the method another than its name says: `nu` of matern12, or any of a rival's."""
    before = dict(flatten({group: default[group] for group in METHOD_GROUPS}))
    changes = []
    for key, value in flatten(redact({group: config[group] for group in METHOD_GROUPS})):
        old = before.get(key)
        defining = old not in (None, "???") and (
            key.startswith("kernel.") or (key.startswith("model.") and type(old) is bool)
        )
        if value != old and (defining or is_rival(default)) and "${" not in str(old):
            changes.append(f"{key}={'null' if value is None else value}")
    return changes


def method_name(config: Mapping[str, Any], chosen: Mapping[str, str], defaults: Defaults) -> tuple[str, bool]:
    """The name, and whether the job is still the method that was chosen.

    `method=student_t kernel=rbf` is a Student-t process still, but `method=rbf kernel=seasonal` is no RBF.
    """
    if "method" in config:
        return chosen["method"], True
    options = {group: chosen[group] for group in METHOD_GROUPS}
    if method := chosen.get("method"):
        default, own = defaults({"method": method})
        replaced = [own[group] for group in METHOD_GROUPS if own[group] != options[group]]
        names_one = any(f"_{option}_" in f"_{method}_" for option in replaced)  # as matern_bayes names two
        if not (names_one or (replaced and is_rival(default))):
            return " ".join([method, *_changes(config, defaults({"method": method} | options)[0])]), True
    if options["kernel"] == "formula":
        others = [option for option in (options["model"], options["inference"]) if option not in ("gp", "auto")]
        return " ".join([*config["kernel"]["formula"].split(), *others]), not method
    return " ".join([*options.values(), *_changes(config, defaults(options)[0])]), not method
