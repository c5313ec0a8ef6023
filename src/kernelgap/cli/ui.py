"""`kernelgap ui`."""

import argparse
import sys
import webbrowser
from contextlib import suppress
from urllib.parse import urlsplit

from kernelgap.errors import KernelgapError
from kernelgap.tracking import location
from kernelgap.tracking.server import runs_page, serving
from kernelgap.tracking.store import Store, explained


def _announce(link: str) -> None:
    print(f"Runs:   {link}\nCharts: {link}&compareRunsMode=CHART", flush=True)
    if sys.stdout.isatty():
        with suppress(webbrowser.Error):
            # A browser that runs in the terminal would take it over.
            if type(browser := webbrowser.get()) not in (webbrowser.GenericBrowser, webbrowser.Elinks):
                browser.open(link)


def main(arguments: argparse.Namespace) -> int:
    uri = location.resolve(arguments.tracking_uri)
    if uri.startswith("databricks"):
        raise KernelgapError("These runs are in a Databricks workspace. Browse them on its Experiments page")
    if arguments.port is not None and not location.is_database(uri):
        raise KernelgapError("--port has no effect on a tracking server, which has a UI of its own")
    store = Store.open(uri)
    store.close_dead_runs()
    with explained(store.uri):
        page = runs_page(store, store.find_experiment(arguments.experiment)[1])
    if (parts := urlsplit(store.uri)).scheme in ("http", "https"):
        _announce(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}{page}")
        return 0
    with suppress(KeyboardInterrupt), serving(store, arguments.port) as (address, server):
        _announce(address + page)
        print("Ctrl-C stops the server.", file=sys.stderr)
        return server.wait()
    return 0
