"""Links into the MLflow UI, and what its pages show first."""

import json
import shlex
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from kernelgap.evaluation.identity import DATASET, METHOD
from kernelgap.evaluation.ranking import METRICS
from kernelgap.tracking import location
from kernelgap.tracking.secrets import redact_text

HOST, USUAL_PORT = "127.0.0.1", 5000
REPORTS, PAGE = "reports", "report.html"  # an experiment of their own keeps reports out of the table of runs
DESCRIPTION = "mlflow.note.content"
MAX_TAG_LENGTH = 8000
KEY = "kernelgap"
NAME_COLUMN = "attributes.`Run Name`"
WIDTHS = {
    f"tags.`{DATASET}`": 115,
    f"tags.`{METHOD}`": 115,
    "params.`seed`": 55,
    "params.`dataset.fold`": 85,
    **{f"metrics.`{name}`": 95 for name in (*METRICS, "coverage_ood")},
}
VIEW = {
    "selectedColumns": list(WIDTHS),
    "columnOrder": [NAME_COLUMN, *WIDTHS],
    "columnWidths": WIDTHS,
    "compareRunSections": [
        {"uuid": "posteriors", "name": "Posteriors", "display": True, "columns": 1, "cardHeight": 600}
    ],
    "compareRunCharts": [
        {
            "uuid": "posterior",
            "metricSectionId": "posteriors",
            "type": "IMAGE",
            "imageKeys": ["posterior"],
            "step": 0,
            "showRunParams": False,
        }
    ],
    "isAccordionReordered": True,
}
EXPERIMENT_TAGS = {
    f"mlflow.sharedViewState.{KEY}": json.dumps(VIEW),
    "mlflow.experimentKind": "custom_model_development",
}
WORKFLOW = "workflowType=machine_learning"  # without it, the UI opens on its page for language models


def runs_page(experiment_id: str) -> str:
    return f"/#/experiments/{experiment_id}/runs?{WORKFLOW}&viewStateShareKey={KEY}"


def report_page(experiment_id: str, run_id: str) -> str:
    return f"/#/experiments/{experiment_id}/runs/{run_id}/artifacts/{PAGE}?{WORKFLOW}"


def address_file(uri: str) -> Path | None:
    """Where `kernelgap ui` leaves its port, while it serves a SQLite store."""
    return file.with_name(f".{file.name}.ui") if (file := location.sqlite_file(uri)) else None


def address(uri: str) -> str | None:
    """Of a UI that is known to serve this store. It has no password in it."""
    if (parts := urlsplit(uri)).scheme in ("http", "https"):
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    if file := address_file(uri):
        with suppress(OSError, ValueError):  # there is no such file, or a UI that was killed has left it behind
            socket.create_connection((HOST, port := int(file.read_text())), timeout=1).close()
            return f"http://{HOST}:{port}"
    return None


def link(uri: str, page: str) -> str:
    if known := address(uri):
        return known + page
    if not location.is_database(uri):
        return "in your workspace's Experiments"
    flag = "" if uri == location.resolve(None) else f" --tracking-uri {shlex.quote(redact_text(uri))}"
    return f"http://{HOST}:{USUAL_PORT}{page} (after: kernelgap ui{flag})"


def description(blocks: dict[str, str]) -> str:
    """Markdown with a heading for each text. Indented, a text is shown as it is, whatever it holds."""
    parts = [
        f"**{heading}**\n\n" + "\n".join(f"    {line}" for line in text.splitlines())
        for heading, text in blocks.items()
        if text
    ]
    return "\n\n".join(parts)[:MAX_TAG_LENGTH]
