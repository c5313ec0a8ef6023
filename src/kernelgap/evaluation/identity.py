"""What a run records of itself when it starts, so that a report knows which runs belong together."""

import hashlib
import json
from collections.abc import Mapping

METHOD, METHOD_ID = "kernelgap.method", "kernelgap.method_id"
DATASET, DATASET_ID = "kernelgap.dataset", "kernelgap.dataset_id"
SOURCE, FOLD = "kernelgap.source", "kernelgap.fold"

CODE = "kernelgap.code"

METHOD_GROUPS = ("kernel", "model", "inference")
# How a table was found and read. Its hash, the source, says what came of that.
READING = {
    f"dataset.{key}"
    for keys in (
        ("path", "url", "cache"),
        ("x", "y", "time", "covariates", "categories", "y_err", "task", "split", "copies"),
        ("encoding", "sheet", "skip_rows", "skip_footer", "decimal", "date_format", "missing", "not_missing"),
    )
    for key in keys
}
UNSET = ("", "null", "False", "inf")  # these are left out, so that a key which a later release adds changes no ID


def _hash(settings: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def _settings(params: Mapping[str, str], *groups: str) -> dict[str, str]:
    return {key: value for key, value in params.items() if key.partition(".")[0] in groups and value not in UNSET}


def own_noise(params: Mapping[str, str], group: str = "model") -> str:
    """Empty for a model or method that takes its generator's noise, which is one method on every dataset."""
    noise = params.get(f"{group}.noise_std", "")
    return "" if noise == (params.get("dataset.noise_std") or "null") else noise


def of_job(params: Mapping[str, str], method: str, dataset: str) -> dict[str, str]:
    """The tags that are known before the data is read. `method` and `dataset` are their names."""
    cut = {key: value for key, value in _settings(params, "dataset").items() if key not in READING}
    settings = _settings(params, *METHOD_GROUPS, "method")
    if "method._target_" not in settings:  # it is only a name for a kernel, a model and an inference
        settings.pop("method", None)
    if not own_noise(params, "method"):
        settings.pop("method.noise_std", None)
    fold = cut.pop("dataset.fold", "")
    return {
        METHOD: method,
        METHOD_ID: _hash(settings | {"model.noise_std": own_noise(params) if "model" in params else ""}),
        DATASET: dataset,
        DATASET_ID: _hash(cut | {"folded": str(bool(fold))}),  # a lone gap overlaps the folds, so it is none of them
        FOLD: fold,
    }


def of_data(source: str, test_rows: str) -> dict[str, str]:
    """A table is known by its hash. Data that the seed draws has none, and each draw's test rows are its fold."""
    return {SOURCE: source} if source else {SOURCE: "", FOLD: test_rows}
