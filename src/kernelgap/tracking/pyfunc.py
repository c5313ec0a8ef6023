"""A run's model as an MLflow pyfunc model."""

import shutil
import tempfile
from dataclasses import dataclass
from importlib.metadata import requires, version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.exceptions import MlflowException
from packaging.requirements import Requirement

from kernelgap.errors import KernelgapError
from kernelgap.methods import Fitted, storage
from kernelgap.methods.building import METHOD_KEYS, targets
from kernelgap.serving import predict_frame
from kernelgap.tracking import provenance
from kernelgap.tracking.store import Store


@dataclass(frozen=True)
class _Served:
    model: Fitted

    def predict(self, frame: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            return predict_frame(self.model, self.model.columns, pd.DataFrame(frame))
        except KernelgapError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _load_pyfunc(path: str) -> _Served:
    """MLflow calls this. Whoever loads a pyfunc model already runs the code that is packed with it."""
    return _Served(storage.load(path, trust=True))


def _own_code(config: Any, folder: Path) -> list[Path]:
    """Copy the user's modules, and nothing else of their packages, to where their names say."""
    for target in targets(config):
        for name, file in provenance.user_modules(target).items():
            place = folder.joinpath(*name.split("."))
            copy = place / file.name if file.name == "__init__.py" else place.with_suffix(".py")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    return sorted(folder.glob("*"))


def export(store: Store, run_id: str, name: str, trust: bool) -> str:
    """Register the model, with kernelgap's code and the user's own beside it, and return its URI."""
    with store.artifact(run_id, storage.FILE) as file, tempfile.TemporaryDirectory() as folder:
        config = storage.load(file, trust).config or {}
        own = _own_code([config.get(key) for key in METHOD_KEYS], Path(folder, "code"))
        needed = [
            requirement.name
            for requirement in map(Requirement, requires("kernelgap") or [])
            if requirement.marker is None
        ]
        mlflow.pyfunc.save_model(
            str(Path(folder, "pyfunc")),
            loader_module=__name__,
            data_path=str(file),
            code_paths=[str(path) for path in (provenance.PACKAGE, *own)],
            pip_requirements=[f"{requirement}=={version(requirement).partition('+')[0]}" for requirement in needed],
        )
        store.client.log_artifacts(run_id, str(Path(folder, "pyfunc")), "pyfunc")
    try:
        store.client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    source = f"{store.client.get_run(run_id).info.artifact_uri}/pyfunc"
    return f"models:/{name}/{store.client.create_model_version(name, source, run_id).version}"
