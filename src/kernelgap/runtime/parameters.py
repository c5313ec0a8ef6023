"""The parameters of users' functions and classes."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any


def parameters_of(target: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Their annotations may name types that were imported only for checking."""
    return inspect.signature(target, annotation_format=Format.FORWARDREF).parameters
