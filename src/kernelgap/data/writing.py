"""Tables as CSV that a spreadsheet will not execute."""

import re

import pandas as pd

FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.,]*(?:[eE][-+]?\d+)?$)")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def as_csv(table: pd.DataFrame, header: bool = True) -> str:
    """Text that starts like a formula gets a leading apostrophe. A signed number is no formula."""
    safe = table.rename(columns=_inert)
    for place, kind in enumerate(table.dtypes):
        if pd.api.types.is_string_dtype(kind):
            safe.isetitem(place, table.iloc[:, place].map(_inert))
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def beside(inputs: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The results keep their names: an input called `mean` or `y` becomes `mean_input` or `y_input`."""
    clashing = {name: f"{name}_input" for name in inputs.columns if name in results.columns}
    return pd.concat([inputs.rename(columns=clashing).reset_index(drop=True), results.reset_index(drop=True)], axis=1)
