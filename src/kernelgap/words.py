"""Numbers and names as a sentence has them."""

from collections.abc import Sequence


def rounded(value: float, digits: int = 3) -> str:
    """1070, and not 1.07e+03."""
    return f"{float(f'{value:.{digits}g}'):.12g}"


def in_turn(names: Sequence[str], most: int = 6) -> str:
    """As in a, b and c. Past `most`, the rest are counted."""
    shown = names if len(names) <= most else [*names[:most], f"{len(names) - most:,} more"]
    return "".join(shown) if len(shown) < 2 else f"{', '.join(shown[:-1])} and {shown[-1]}"
