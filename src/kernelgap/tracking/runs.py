"""What a stored run says of itself."""

from pathlib import Path

import pandas as pd

from kernelgap.errors import KernelgapError
from kernelgap.evaluation.layout import LAYOUT, Layout
from kernelgap.tracking.store import STORE_ERRORS, Row, Store

FILE_TAG = "kernelgap.file"


def data_files(run: Row) -> list[Path]:
    """Where the run read its table, and where the same words would lead from here."""
    paths = (run.get(f"tags.{FILE_TAG}"), run.get("params.dataset.path"))
    return [Path(path) for path in paths if path and path != "null"]


def predictions_of(store: Store, run: pd.Series) -> pd.DataFrame | None:
    """None where its files are gone or out of reach, which leaves its metrics."""
    try:
        with store.artifact(run["run_id"], "predictions.csv") as file:
            return Layout.of(run[f"tags.{LAYOUT}"]).read(file)
    except (KernelgapError, *STORE_ERRORS):
        return None


def note_on_held_out(run: Row, filling: bool = False) -> tuple[str, ...]:
    if "metrics.rmse_ood" not in run and "metrics.rmse_id" not in run:
        return ()
    effect = "The fill uses every value in the record, but the hyperparameters were" if filling else "Its model was"
    note = f"this run held rows out. {effect} fitted without them"
    if "params.dataset.holdout" not in run:
        return (note,)
    keys = {"fold": "null", "split": "null", "id_size": "0.0"}
    resets = [f"dataset.{key}={off}" for key, off in keys.items() if run.get(f"params.dataset.{key}", off) != off]
    return (f"{note}. To fit them all: kernelgap rerun {run['run_id']} {' '.join(['dataset.holdout=none', *resets])}",)
