"""MLflow's server as `mlflow server --app-name kernelgap`, whose UI keeps our view of the runs.

MLflow shows a shared view once, and after a refresh or Back only the view that the browser has stored. So its page gets
a script that gives ours wherever the browser has none. This leans on MLflow's names in local storage, which the browser
tests check.
"""

import json
from pathlib import Path

import flask
from mlflow.server import app as pages
from mlflow.server.fastapi_app import app

from kernelgap.tracking.views import VIEW

__all__ = ["app"]

DEFAULTS = {  # by a pattern of their keys
    "-ExperimentPage-.*-ReactComponentState": VIEW,
    "mlflow.workflowType": "machine_learning",
    "mlflow.assistant.fab.autoOpenedOnFirstLoad": True,  # its panel would take a third of the page
}
SCRIPT = f"""<script>
const stored = Storage.prototype.getItem;
Storage.prototype.getItem = function (key) {{
  const ours = Object.entries({json.dumps(DEFAULTS)}).find(([pattern]) => String(key).match(pattern));
  return stored.call(this, key) ?? (ours ? JSON.stringify(ours[1]) : null);
}};
</script>"""


@pages.before_request
def _index_with_view() -> str | None:
    if flask.request.endpoint != "serve":
        return None
    index = Path(str(pages.static_folder), "index.html").read_text(encoding="utf-8")
    return index.replace("</head>", f"{SCRIPT}</head>", 1)
