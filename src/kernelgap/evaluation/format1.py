"""Runs of format 1 did not record who they are. This works it out from their params, as that release did."""

from pathlib import PurePath

import pandas as pd

from kernelgap.evaluation import identity
from kernelgap.evaluation.identity import METHOD, METHOD_GROUPS, METHOD_ID


def _is_drawn(runs: pd.DataFrame, params: pd.DataFrame, source: pd.Series) -> pd.Series:
    """A user's own generator hands over a new table for each seed."""
    keys = params.filter(regex=r"^dataset(?!\.fold$)")
    same = keys.groupby(list(keys.columns)).ngroup()
    one_a_seed = source.groupby([same, params["seed"]]).transform("nunique").groupby(same).transform("max") == 1
    seeded = (runs["tags.kernelgap.seeded"] == "true") & (params["dataset.path"] == "")
    return one_a_seed & (source.groupby(same).transform("nunique") > 1) & seeded.groupby(same).transform("any")


def upgraded(runs: pd.DataFrame) -> pd.DataFrame:
    """The same runs, with the tags of `identity`."""
    optional = ["tags.kernelgap.seeded", "tags.kernelgap.source", "tags.kernelgap.test_rows", "params.method"]
    optional += ["params.dataset.path", "params.dataset.fold", "params.dataset.holdout_size"]
    runs = runs.reindex(columns=runs.columns.union(optional, sort=False))
    cut = runs[["params.dataset.fold", "params.dataset.holdout_size"]]
    sized_folds = (cut.notna() & (cut != "null")).all(axis=1)
    runs["params.dataset.adjacent"] = pd.Series("True", runs.index).where(sized_folds)
    params = runs.filter(regex=r"^params\.").rename(columns=lambda name: name.removeprefix("params."))
    params = params.astype(object).fillna("")
    source = runs["tags.kernelgap.source"].astype("str")
    source = source.mask(_is_drawn(runs, params, source) & source.notna(), "")

    def tags_of(row: dict[str, str], source: str, test_rows: str) -> dict[str, str]:
        file = "" if row["dataset.path"] == "null" else PurePath(row["dataset.path"]).name
        data = {} if pd.isna(source) else identity.of_data(source, test_rows)
        return identity.of_job(row, row["method"], file or row["dataset"]) | data

    rows = map(tags_of, params.to_dict("records"), source, runs["tags.kernelgap.test_rows"], strict=True)
    tags = pd.DataFrame(rows, runs.index)
    # A method's name served only where it stood for exactly one configuration.
    named = (tags[METHOD] != "") & (tags.groupby(METHOD)[METHOD_ID].transform("nunique") == 1)
    tags[METHOD] = tags[METHOD].where(named, params[list(METHOD_GROUPS)].agg(" ".join, axis=1))
    return runs.assign(**tags.add_prefix("tags."))
