"""Overrides as people type them."""

import os
import re
import shlex
from contextlib import suppress
from functools import cache
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from kernelgap.cli.naming import CONSTRAINTS
from kernelgap.errors import KernelgapError
from kernelgap.tracking.job import METHOD_GROUPS
from kernelgap.tracking.location import VARIABLE
from kernelgap.tracking.secrets import redact_text

FORMULA = "kernel.formula"
PLAIN_PATH = re.compile(r"[\w./-]*[a-z/][\w./-]*", re.ASCII)


def quoted(text: str) -> str:
    """Text that Hydra takes as it stands."""
    return (
        "'"
        + re.sub(r"(\\*)('|$)", lambda match: 2 * match[1] + "\\'" * bool(match[2]), text.replace("${", r"\${"))
        + "'"
    )


@cache
def parse(override: str) -> Override:
    try:
        return OverridesParser.create().parse_override(override)
    except HydraException:
        key, equals, value = override.partition("=")
        if not equals:
            raise KernelgapError(
                f"{override!r} is neither a command nor KEY=VALUE. "
                "The commands are ui, report, rerun, predict, export and migrate"
            ) from None
        example = shlex.quote(f'{key}="{value}"')
        raise KernelgapError(
            f"Hydra cannot read {override}. Text with , = ( ) ~ or an accent needs quotes inside the "
            f"shell's quotes: {example}"
        ) from None


def completed(overrides: list[str]) -> list[str]:
    """A formula says which kernel it is for."""
    keys = set(map(key_of, overrides))
    return ["kernel=formula", *overrides] if FORMULA in keys and "kernel" not in keys else overrides


def key_of(override: str) -> str:
    return parse(override).key_or_group


def of_gp(override: str) -> bool:
    return key_of(override).partition(".")[0] in METHOD_GROUPS and not parse(override).package


def names_gp(override: str) -> bool:
    """Whether it says more of a GP than `auto` can take."""
    return of_gp(override) and key_of(override).removeprefix("model.") not in CONSTRAINTS


def _formulas(text: str) -> list[str]:
    """A comma outside all brackets parts the formulas of a sweep."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


def tidy(override: str) -> str:
    """Quote a formula or the names of files that exist, and move a password out of Hydra's files."""
    key, _, value = override.partition("=")
    if key.endswith("path") and not PLAIN_PATH.fullmatch(value):
        with suppress(OSError, RuntimeError):  # a long list of files is too long for a name
            for files in ([value], value.split(",")):
                if all(file and Path(file).expanduser().exists() for file in files):
                    return f"{key}={','.join(file if PLAIN_PATH.fullmatch(file) else quoted(file) for file in files)}"
    if key == "method.period":  # a scikit-learn regressor's file need not list it
        return f"++{override}"
    if key == FORMULA and value[:1] not in "'\"" and not value.startswith("choice("):
        return f"{key}={','.join(map(quoted, _formulas(value)))}"
    if key.lstrip("+") == "tracking.uri" and not value.startswith("$"):
        uri = value.strip("'\"")
        if redact_text(uri) != uri:
            os.environ[VARIABLE] = uri
        return f"{key}={quoted(redact_text(uri))}" if "://" in uri and ",sqlite:" not in uri else override
    return override
