"""`kernelgap export`."""

import argparse
import shlex
import sys

from kernelgap.tracking.pyfunc import export
from kernelgap.tracking.runs import note_on_held_out
from kernelgap.tracking.secrets import redact_text
from kernelgap.tracking.store import Store, explained


def main(arguments: argparse.Namespace) -> int:
    store = Store.open(arguments.tracking_uri)
    store.close_dead_runs()
    with explained(store.uri):
        print(uri := export(store, arguments.run_id, arguments.name, arguments.trust))
        for note in note_on_held_out(store.run(arguments.run_id)):
            print(f"Note: {note}.", file=sys.stderr)
    serve = shlex.join(["mlflow", "models", "serve", "-m", uri, "--env-manager", "local"])
    print(f"Serve it with:\n  MLFLOW_TRACKING_URI={shlex.quote(redact_text(store.uri))} {serve}", file=sys.stderr)
    return 0
