"""One run to be made, and what became of it. Light enough to cross to any worker."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

from kernelgap.errors import KernelgapError, choices
from kernelgap.evaluation.identity import METHOD_GROUPS
from kernelgap.tracking.secrets import redact, redact_override, redact_text

GROUPS = ("dataset", *METHOD_GROUPS)
DIED = "Its process died: it was killed, or ran out of memory"
MAX_PARAM_LENGTH = 6000
TRACKING_KEYS: dict[str, tuple[Any, str]] = {
    "uri": (str | None, "a URI or null"),
    "experiment": (str | int, "a name"),
    "resume": (bool, "true or false"),
    "tags": (dict, "a mapping"),
}


def valid_key(key: str) -> str:
    """One key that MLflow rejects would lose its whole batch."""
    return re.sub(r"[^\w. -]", "_", key)[:250]


def flatten(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        yield from (flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(f"{prefix}{key}", value)])


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]  # resolved
    choices: dict[str, str]  # the option of each group
    arguments: tuple[str, ...]  # those of the command that repeats it
    method: str  # a name that is true of its kernel, model and inference
    sweep: str = ""
    sweep_command: str = ""
    label: str = ""  # what tells it from the other jobs of its sweep, where the rest of its name does not

    def __post_init__(self) -> None:
        for key in self.tracking.keys() | TRACKING_KEYS.keys():
            if key not in TRACKING_KEYS:
                raise KernelgapError(f"tracking.{key} is not a known key. {choices(key, TRACKING_KEYS)}")
            kind, expected = TRACKING_KEYS[key]
            if not isinstance(value := self.tracking.get(key), kind) or value == "":
                raise KernelgapError(f"tracking.{key}={value} is not valid: expected {expected}")

    @property
    def command(self) -> str:
        return shlex.join(["kernelgap", *(redact_override(argument, self.config) for argument in self.arguments)])

    @property
    def tracking(self) -> dict[str, Any]:
        return self.config["tracking"]

    @property
    def dataset(self) -> str:
        path = self.config["dataset"].get("path")
        return (PurePath(redact_text(str(path))).name if path else "") or self.choices.get("dataset", "")

    @property
    def name(self) -> str:
        fold = self.config["dataset"].get("fold")
        method = f"{self.method} {self.label}".strip()
        return f"{self.dataset}: {method}, seed {self.config['seed']}" + ("" if fold is None else f", fold {fold}")

    @cached_property
    def params(self) -> dict[str, str]:
        """config.yaml holds the whole of a value that is too long for a param."""
        texts = {valid_key(key): "null" if value is None else str(value) for key, value in flatten(redact(self.config))}
        return self.choices | {
            key: text if len(text) <= MAX_PARAM_LENGTH else text[: MAX_PARAM_LENGTH - 3] + "..."
            for key, text in texts.items()
        }


@dataclass(frozen=True)
class Outcome:
    job: Job
    run: dict[str, Any] | None = None  # its row, if it finished
    error: str = ""
    reused: bool = False
