"""What a stored run says of itself."""

from pathlib import Path

from kernelgap.tracking.store import Row

FILE_TAG = "kernelgap.file"


def data_files(run: Row) -> list[Path]:
    """Where the run read its table, and where the same words would lead from here."""
    paths = (run.get(f"tags.{FILE_TAG}"), run.get("params.dataset.path"))
    return [Path(path) for path in paths if path and path != "null"]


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
