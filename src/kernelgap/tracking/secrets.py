"""Keeping passwords and tokens out of everything that is stored or printed."""

import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

HIDDEN = "***"
WORDS = (
    r"passw(?:or)?d|(?<=[_.-])pwd|passphrase|authorization|secret|token|credential|signature"
    r"|api[_-]?key|access[_-]?key|private[_-]?key"
)
SECRET_KEY = re.compile(rf"(?:{WORDS}|aws_?key)s?$", re.IGNORECASE)
# low_pass=0.3 is no secret.
SECRET_IF_TEXT = re.compile(r"(?:^|[_-])(?:pass|pw|auth|bearer|cookie)$|pwd$", re.IGNORECASE)
SECRET_VARIABLE = re.compile(rf"(?!(?:OLD)?PWD$).*(?:{WORDS}|{SECRET_IF_TEXT.pattern}|_key$)", re.IGNORECASE)
MIN_SECRET_LENGTH = 6  # a shorter value would match innocent text, so it is hidden only in a tag of its own


@cache
def _in_environment() -> dict[str, str]:
    """The secret variables, the longest value first."""
    found = [(name, value) for name, value in os.environ.items() if value and SECRET_VARIABLE.match(name)]
    return dict(sorted(found, key=lambda pair: -len(pair[1])))


def redact_text(text: str) -> str:
    if "://" in text:
        text = re.sub(r"(://[^/:@\s]*:)\S+(?=@)", rf"\1{HIDDEN}", text)
        text = re.sub(r"(https?://)[^/:@\s]+(?=@)", rf"\1{HIDDEN}", text)
    text = re.sub(r"(?i)\b(bearer\s+|authorization['\"]?[:=]\s*['\"]?(?:\w+ )?)[\w.~+/=-]+", rf"\1{HIDDEN}", text)
    text = re.sub(rf"(?i)((?:{WORDS}|\bpwd|[?&](?:sig|key))\w*=)[^&\s'\"]+", rf"\1{HIDDEN}", text)
    for value in _in_environment().values():
        if len(value) >= MIN_SECRET_LENGTH:
            text = text.replace(value, HIDDEN)
    return text


def _is_secret(key: str, value: Any) -> bool:
    return value is not None and bool(SECRET_KEY.search(key) or (isinstance(value, str) and SECRET_IF_TEXT.search(key)))


def redact_override(override: str, config: Any) -> str:
    """An override without its value, if that is or holds a secret."""
    key, _, text = override.partition("=")
    node = config
    for name in key.lstrip("+~").split("."):
        node = node.get(name) if isinstance(node, Mapping) else None
    secret = _is_secret(name, node) or (text.startswith("{") and redact(node) != node)
    return f"{key}={HIDDEN}" if secret else redact_text(override)


def redact(value: Any, key: str = "") -> Any:
    """A copy of a configuration without URLs' passwords, secret keys' values, or secret variables' values."""
    if isinstance(value, Mapping):
        short = _in_environment().values() if key == "tags" else ()
        return {name: HIDDEN if item in short else redact(item, str(name)) for name, item in value.items()}
    if _is_secret(key, value):
        return HIDDEN
    if isinstance(value, list):
        return [redact(item) for item in value]
    return redact_text(value) if isinstance(value, str) and key != "_target_" else value
