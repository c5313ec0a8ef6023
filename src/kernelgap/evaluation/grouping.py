"""Runs by the method, data and fold that they recorded, under the shortest labels that tell them apart."""

import pandas as pd

from kernelgap.evaluation import format1
from kernelgap.evaluation.identity import (
    DATASET,
    DATASET_ID,
    FOLD,
    METHOD,
    METHOD_GROUPS,
    METHOD_ID,
    READING,
    SOURCE,
    UNSET,
    own_noise,
)


def _column(runs: pd.DataFrame, name: str) -> pd.Series:
    return runs[name].astype("str").fillna("") if name in runs else pd.Series("", index=runs.index, dtype="str")


def _with_differences(labels: pd.Series, settings: pd.DataFrame, alike: pd.Series) -> pd.Series:
    """Each label, and "key=value" for the settings that vary among the rows that are `alike`."""
    for key, values in settings.items():
        words = f" {key}=" + values.astype("str").fillna("")
        said = [word in label for word, label in zip(words, labels, strict=True)]
        varies = values.mask(values.isin(UNSET), "").groupby(alike).transform("nunique") > 1
        labels = labels + words.where(varies & values.notna() & (values != "")).mask(said).fillna("")
    return labels


def _apart(labels: pd.Series, marks: pd.Series) -> pd.Series:
    """The labels, with a mark on those that would stand for two things."""
    return labels + marks.where(marks.groupby(labels).transform("nunique") > 1, "")


def _method_labels(params: pd.DataFrame, names: pd.Series, ids: pd.Series) -> pd.Series:
    """By ID: a method's own name or, where it has none, whichever of its kernel, model and inference vary."""
    params = params.assign(**{group: _column(params, group) for group in METHOD_GROUPS})
    options = params["kernel"] + " " + params["model"] + " " + params["inference"]
    unnamed = pd.Series(map(str.startswith, names, options, strict=True), names.index)
    chosen = ids[unnamed.sort_values(kind="stable").index].drop_duplicates().index
    params, names, options, unnamed = params.loc[chosen].fillna(""), names[chosen], options[chosen], unnamed[chosen]
    params["model.noise_std"] = [own_noise(row) for row in params.to_dict("records")]
    varying = [group for group in METHOD_GROUPS if params[group][params["kernel"] != ""].nunique() > 1] or ["kernel"]
    plain = params[varying].agg(" ".join, axis=1) + list(map(str.removeprefix, names, options, strict=True))
    for group in METHOD_GROUPS:
        plain = _with_differences(plain, params.filter(regex=rf"^{group}\."), params[group])
    named = _with_differences(
        names, params.filter(regex=r"^(kernel|model|inference)$|^(kernel|model|inference|method)\.(?!_)"), names
    )
    labels = named.mask(unnamed, plain.mask(plain.isin(named[~unnamed]), plain + " (no method)"))
    return _apart(labels, " [" + ids[chosen].str[:6] + "]").set_axis(ids[chosen])


def _data_labels(params: pd.DataFrame, names: pd.Series, ids: pd.Series, source: pd.Series) -> pd.Series:
    settings = params.filter(regex=r"^dataset\.(?!fold$)").drop(columns=list(READING), errors="ignore")
    names = names.groupby([params["dataset"], source]).transform("first")  # a copy of a file is the same data
    chosen = (ids + source).drop_duplicates(keep="last").index
    labels = _with_differences(names[chosen], settings.loc[chosen], params["dataset"][chosen])
    folded = ~_column(params, "dataset.fold")[chosen].isin(["", "null"])
    labels = _apart(labels, folded.map({True: " (folds)", False: ""}))
    for key in ("dataset.y", "dataset.path"):
        labels = _with_differences(labels, params.filter([key]).loc[chosen], labels)
    labels = _apart(_apart(labels, " [data " + source[chosen].str[:6] + "]"), " [" + ids[chosen].str[:6] + "]")
    return labels.set_axis((ids + source)[chosen])


def group_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Add `method`, `data` and `unit` (the draw or fold), and keep one run of each repeat: the last that finished."""
    runs = runs[_column(runs, "params.dataset") != ""].reset_index(drop=True)
    if (old := _column(runs, f"tags.{METHOD_ID}") == "").any():
        runs = pd.concat([format1.upgraded(runs[old]), runs[~old]])
    runs = runs.sort_index().sort_values("start_time", kind="stable").reset_index(drop=True)
    params = runs.filter(regex=r"^params\.").rename(columns=lambda name: name.removeprefix("params.")).astype("str")
    method, method_id, name, data_id, fold = (
        _column(runs, f"tags.{tag}") for tag in (METHOD, METHOD_ID, DATASET, DATASET_ID, FOLD)
    )
    # A run that failed before it had read its table belongs with those that read it.
    asked = [data_id, *(_column(params, key) for key in sorted(READING.intersection(params)))]
    source = runs.reindex(columns=[f"tags.{SOURCE}"]).iloc[:, 0].astype("str")
    source = source.groupby(asked).bfill().groupby(asked).ffill().fillna("")
    grouped = runs.assign(
        method=method_id.map(_method_labels(params, method, method_id)),
        data=(data_id + source).map(_data_labels(params, name, data_id, source)),
        unit=fold,
        finished=runs["status"] == "FINISHED",
        saw_test_data=_column(runs, "tags.kernelgap.saw_test_data") == "true",
        trivial=_column(runs, "tags.role") == "rival",
        rival=(_column(runs, "tags.role") == "rival") | (_column(params, "model") == ""),
    )
    repeats = grouped.assign(seed=params["seed"], fold=_column(params, "dataset.fold"))
    repeats = repeats.sort_values("finished", kind="stable")
    return grouped.loc[repeats.drop_duplicates(["method", "data", "seed", "fold"], keep="last").index.sort_values()]
