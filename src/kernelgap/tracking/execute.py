"""A job as an MLflow run. A run is marked FINISHED last, so a finished run is whole."""

import io
import math
import time
import traceback
import uuid
from contextlib import suppress

import yaml
from mlflow.entities import Metric, Param, RunInfo, RunTag
from PIL import Image

from kernelgap.errors import KernelgapError
from kernelgap.evaluation import identity
from kernelgap.methods.building import Experiment
from kernelgap.tracking import provenance, views
from kernelgap.tracking.job import Job, Outcome, valid_key
from kernelgap.tracking.results import Result, run
from kernelgap.tracking.secrets import redact, redact_text
from kernelgap.tracking.store import STORE_ERRORS, Row, Store, explained, process_tags
from kernelgap.tracking.views import MAX_TAG_LENGTH

RUN_FORMAT = "3"


def describe(error: BaseException) -> str:
    """One line. An error that is not ours says where it was raised."""
    if isinstance(error, KernelgapError):
        return redact_text(str(error))
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((frame for frame in reversed(frames) if "site-packages" not in frame.filename), frames[-1])
    message = str(error).strip().partition("\n")[0]
    return redact_text(f"{type(error).__name__}: {message} ({frame.filename}, line {frame.lineno})")


def execute(job: Job) -> Outcome:
    """A failure is an outcome, not an exception, so that it ends no other job."""
    try:
        store = Store.open(job.tracking["uri"], create=True)
        return _Recorder(store, job).outcome()
    except Exception as error:
        return Outcome(job, error=describe(error))


def _keyed_image(png: bytes, key: str) -> dict[str, bytes]:
    """The files that `log_image(key=...)` writes, without encoding the PNG again. Only these show side by side."""
    name = f"images/{key}+step+0+timestamp+{int(time.time() * 1000)}+{uuid.uuid4()}"
    Image.open(io.BytesIO(png)).convert("RGB").reduce(3).save(thumbnail := io.BytesIO(), "webp", method=0)
    return {f"{name}.png": png, f"{name}+compressed.webp": thumbnail.getvalue()}


class _Recorder:
    def __init__(self, store: Store, job: Job) -> None:
        self.store, self.job, self.started = store, job, time.perf_counter()
        self.run: RunInfo | None = None
        self.config = redact(job.config)
        self.tags = {valid_key(key): str(value) for key, value in self.config["tracking"]["tags"].items()}
        self.tags |= (
            provenance.versions()
            | process_tags()
            | identity.of_job(job.params, job.method, job.dataset)
            | {
                "kernelgap.format": RUN_FORMAT,
                "kernelgap.sweep": job.sweep,
                "kernelgap.command": job.command[:MAX_TAG_LENGTH],
                views.DESCRIPTION: self._description(),
            }
        )
        if job.sweep_command:
            self.tags["kernelgap.sweep_command"] = job.sweep_command[:MAX_TAG_LENGTH]
        with explained(store.uri):
            self.experiment_id = store.experiment(str(job.tracking["experiment"]))

    def _description(self, **texts: str) -> str:
        """A user's own description comes first."""
        own = self.config["tracking"]["tags"].get(views.DESCRIPTION)
        ours = views.description(texts | {"Command": self.job.command})
        return (ours if own is None else f"{own}\n\n{ours}")[:MAX_TAG_LENGTH]

    def outcome(self) -> Outcome:
        try:
            experiment = Experiment.of(self.job.config)
            data = experiment.load(experiment.seed)
            self.tags |= provenance.tags(self.job.config, data, experiment.load)
            with explained(self.store.uri):
                if self.job.tracking["resume"] and (finished := self._finished_before()):
                    return Outcome(self.job, finished, reused=True)
                self._begin()
            result = run(experiment, data, self.config, self.job.name)
            with explained(self.store.uri):
                return Outcome(self.job, self._finish(result))
        except BaseException as error:
            self._fail(error)
            raise

    def _finished_before(self) -> Row | None:
        twins = self.store.search(
            [self.experiment_id], f"tags.`kernelgap.fingerprint` = '{self.tags['kernelgap.fingerprint']}'"
        )
        for twin in twins:
            # Whether a process on another host lives cannot be seen from here; its sweep is being resumed, so
            # it is taken for dead.
            if twin["status"] == "RUNNING" and twin["tags.kernelgap.host"] != self.tags["kernelgap.host"]:
                self.store.close_run(twin["run_id"], "KILLED", "Its sweep was resumed")
        return next((twin for twin in twins if twin["status"] == "FINISHED"), None)

    def _begin(self) -> RunInfo:
        if self.run is None:
            tags = self.tags | {"mlflow.loggedImages": "True"}
            self.run = self.store.client.create_run(self.experiment_id, tags=tags, run_name=self.job.name).info
            self.store.client.log_batch(self.run.run_id, params=[Param(*param) for param in self.job.params.items()])
            self.store.upload(self.run, self._config_file())  # an artifact store that refuses does so before the fit
        return self.run

    def _config_file(self) -> dict[str, bytes]:
        return {
            "config.yaml": yaml.dump(self.config, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True).encode()
        }

    def _finish(self, result: Result) -> Row:
        run_id = self._begin().run_id
        self.store.upload(
            self._begin(),
            result.artifacts | _keyed_image(result.artifacts["posterior.png"], "posterior"),
        )
        metrics = {valid_key(key): float(value) for key, value in result.metrics.items() if math.isfinite(value)}
        metrics["seconds.total"] = time.perf_counter() - self.started
        tags = {f"kernelgap.{key}": value for key, value in (result.tags | {"notes": "; ".join(result.notes)}).items()}
        tags[views.DESCRIPTION] = self._description(Notes="\n".join(result.notes), Found=result.tags["found"])
        tags, now = {key: value[:MAX_TAG_LENGTH] for key, value in tags.items() if value}, int(time.time() * 1000)
        self.store.client.log_batch(
            run_id,
            [Metric(key, value, now, 0) for key, value in metrics.items()],
            tags=[RunTag(*tag) for tag in tags.items()],
        )
        self.store.client.set_terminated(run_id)
        parts: dict[str, Row] = {"params": self.job.params, "metrics": metrics, "tags": self.tags | tags}
        return {"run_id": run_id, "status": "FINISHED", "start_time": now} | {
            f"{kind}.{key}": value for kind, part in parts.items() for key, value in part.items()
        }

    def _fail(self, error: BaseException) -> None:
        """If the store is what failed, the run stays open until it is found dead."""
        with suppress(*STORE_ERRORS):
            failed = isinstance(error, Exception)
            if failed or self.run:
                self.store.close_run(
                    self._begin().run_id,
                    "FAILED" if failed else "KILLED",
                    describe(error) if failed else "It was interrupted",
                )
                self.store.upload(
                    self._begin(),
                    {"traceback.txt": redact_text("".join(traceback.format_exception(error))).encode()},
                )
