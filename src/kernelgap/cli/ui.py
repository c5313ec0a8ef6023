"""`kernelgap ui`."""

import argparse
import sys
import webbrowser
from contextlib import suppress
from urllib.parse import urlsplit

from kernelgap.tracking.server import RUNS_PAGE, serving
from kernelgap.tracking.store import Store, explained


def _announce(address: str, experiment: str) -> None:
    link = address + RUNS_PAGE.format(experiment)
    print(f"Runs:   {link}\nCharts: {link}&compareRunsMode=CHART", flush=True)
    if sys.stdout.isatty():
        with suppress(webbrowser.Error):
            # A browser that runs in the terminal would take it over.
            if type(browser := webbrowser.get()) not in (webbrowser.GenericBrowser, webbrowser.Elinks):
                browser.open(link)


def main(arguments: argparse.Namespace) -> int:
    store = Store.open(arguments.tracking_uri)
    store.close_dead_runs()
    with explained(store.uri):
        experiment = store.find_experiment(arguments.experiment)[1]
    if (parts := urlsplit(store.uri)).scheme in ("http", "https"):
        _announce(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}", experiment)
        return 0
    with suppress(KeyboardInterrupt), serving(store, arguments.port) as (address, server):
        _announce(address, experiment)
        print("Ctrl-C stops the server.", file=sys.stderr)
        return server.wait()
    return 0
