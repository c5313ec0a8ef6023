"""Keeping passwords and tokens out of everything that is stored or printed."""

import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

HIDDEN = "***"
WORDS = r"passw(?:or)?d|passphrase|secret|token|credential|api_?key|access_?key|private_?key|signature"
SECRET_NAME = re.compile(rf"{WORDS}|(?:^|_)(?:pass|pw|sig|auth)$|_key$", re.IGNORECASE)
MIN_SECRET_LENGTH = 6  # a shorter value would match innocent text


@cache
def _in_environment() -> list[str]:
    values = (value for name, value in os.environ.items() if SECRET_NAME.search(name))
    return sorted((value for value in values if len(value) >= MIN_SECRET_LENGTH), key=len, reverse=True)


def redact_text(text: str) -> str:
    if "://" in text:
        text = re.sub(r"(://[^/:@\s]*:)\S+(?=@)", rf"\1{HIDDEN}", text)
        text = re.sub(r"(https?://)[^/:@\s]+(?=@)", rf"\1{HIDDEN}", text)
    text = re.sub(rf"(?i)((?:{WORDS}|[?&](?:sig|key))\w*=)[^&\s'\"]+", rf"\1{HIDDEN}", text)
    for value in _in_environment():
        text = text.replace(value, HIDDEN)
    return text


def redact(value: Any, key: str = "") -> Any:
    """A copy of a configuration without URLs' passwords, secret keys' values, or secret variables' values."""
    if isinstance(value, Mapping):
        return {name: redact(each, str(name)) for name, each in value.items()}
    if value is not None and SECRET_NAME.search(key):
        return HIDDEN
    if isinstance(value, list):
        return [redact(each) for each in value]
    return redact_text(value) if isinstance(value, str) and key != "_target_" else value
