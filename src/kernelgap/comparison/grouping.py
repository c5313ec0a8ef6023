"""Which runs are the same method, on the same data, with the same evidence."""

from pathlib import PurePath

import pandas as pd

METHOD_GROUPS = ("kernel", "model", "inference")
# How a table was found and read. Its hash says what came of that.
READING = (
    "path",
    "x",
    "y",
    "y_err",
    "task",
    "split",
    "encoding",
    "sheet",
    "skip_rows",
    "decimal",
    "date_format",
    "missing",
    "url",
    "cache",
)


def _column(runs: pd.DataFrame, name: str, default: str = "") -> pd.Series:
    return runs[name].fillna(default) if name in runs else pd.Series(default, index=runs.index, dtype="str")


def _codes(table: pd.DataFrame) -> pd.Series:
    return table.groupby(list(table.columns), sort=False).ngroup()


def _unexplained(params: pd.DataFrame, group: str) -> pd.Series:
    """For each run, "key=value" for the group's keys that vary among runs of the same option."""
    keys = [key for key in params if key.startswith(f"{group}.")]
    varies = params[keys].groupby(params[group]).transform("nunique") > 1
    text = pd.Series("", index=params.index, dtype="str")
    for key in varies.columns[varies.any()]:
        text += (f" {key}=" + params[key]).where(varies[key] & (params[key] != ""), "")
    return text


def _method_labels(params: pd.DataFrame) -> pd.Series:
    varying = [group for group in METHOD_GROUPS if params[group].nunique() > 1] or ["kernel"]
    plain = params[varying].agg(" ".join, axis=1)
    for group in METHOD_GROUPS:
        plain += _unexplained(params, group)
    # A method's name serves where it stands for exactly one configuration.
    names = _column(params, "method")
    usable = (names != "") & (plain.groupby(names).transform("nunique") == 1)
    named = plain.map(names[usable].groupby(plain).first()).astype("str")
    return named.fillna(plain.where(~plain.isin(named), plain + " (no method)"))


def _data_labels(params: pd.DataFrame, source: pd.Series) -> pd.Series:
    files = _column(params, "dataset.path", "null").replace("", "null").map(lambda path: PurePath(path).name)
    names = params["dataset"].where(files == "null", files).groupby([params["dataset"], source]).transform("first")
    settings = params.drop(columns=[f"dataset.{key}" for key in (*READING, "fold")], errors="ignore")
    labels = names + _unexplained(settings, "dataset")
    # A lone gap overlaps the folds, so it is no further fold.
    folded = ~_column(params, "dataset.fold").isin(["", "null"])
    labels += pd.Series(" (folds)", index=labels.index).where(
        folded & (folded.groupby(labels).transform("nunique") > 1), ""
    )
    return labels + (" [data " + source.str[:6] + "]").where(source.groupby(labels).transform("nunique") > 1, "")


def group_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Add `method`, `data` and `unit` (the draw or fold), and keep one run of each repeat: the last that finished."""
    runs = runs[_column(runs, "params.kernel") != ""].sort_values("start_time", kind="stable").reset_index(drop=True)
    params = runs.filter(regex=r"^params\.").rename(columns=lambda name: name.removeprefix("params.")).fillna("")
    # A model that takes its generator's noise is one method on every dataset.
    noise = _column(params, "model.noise_std")
    params["model.noise_std"] = noise.where(noise != _column(params, "dataset.noise_std").replace("", "null"), "")
    settings = _codes(params.filter(regex=r"^dataset(?!\.fold$)"))
    # A run that failed before it had read its table belongs with those that read it.
    source = (
        runs.get("tags.kernelgap.source", pd.Series(index=runs.index, dtype="str"))
        .groupby(settings)
        .transform(lambda each: each.bfill().ffill())
        .fillna("")
    )
    # A user's own generator hands over a new table for each seed.
    by_seed = source.groupby([settings, params["seed"]]).transform("nunique").groupby(settings).transform("max") == 1
    drawn = (
        by_seed
        & (source.groupby(settings).transform("nunique") > 1)
        & (_column(runs, "tags.kernelgap.seeded") == "true")
        & (_column(params, "dataset.path") == "")
    )
    source = source.where(~drawn, "")
    fold = _column(params, "dataset.fold")
    grouped = runs.assign(
        method=_method_labels(params),
        data=_data_labels(params, source),
        unit=fold.where(source != "", _column(runs, "tags.kernelgap.test_rows")),
        finished=runs["status"] == "FINISHED",
        saw_test_data=_column(runs, "tags.kernelgap.saw_test_data") == "true",
        rival=_column(runs, "tags.role") == "rival",
    )
    repeats = grouped.assign(seed=params["seed"], fold=fold).sort_values("finished", kind="stable")
    return grouped.loc[repeats.drop_duplicates(["method", "data", "seed", "fold"], keep="last").index.sort_values()]
