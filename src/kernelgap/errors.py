"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class KernelgapError(ValueError):
    """A setting, a combination or a fit that cannot work.

    >>> issubclass(kg.KernelgapError, ValueError)
    True
    """


class DataError(KernelgapError):
    """Data that is faulty or too large, where the configuration is sound: it fails one job, not its sweep."""


class MemoryShortageError(DataError):
    """A job that this machine has no room for just now, though another might."""


class SettingError(KernelgapError):
    """A bad value. The message starts with its key, so that a caller can prefix the group."""


def choices(given: str, valid: Iterable[str]) -> str:
    """The end of an error message: the nearest valid name, if any is near, then all of them."""
    names = list(valid)
    if not names:
        return "There are none to choose from"
    nearest = get_close_matches(given, names, n=1)
    guess = f"Did you mean {nearest[0]}? " if nearest else ""
    return f"{guess}Choose from: {', '.join(names[:60])}{', ...' if len(names) > 60 else ''}"
