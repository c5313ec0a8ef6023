"""`kernelgap ui`."""

import argparse
import sys
import webbrowser
from contextlib import suppress

from kernelgap.errors import KernelgapError
from kernelgap.tracking import location, views
from kernelgap.tracking.server import serving
from kernelgap.tracking.store import Store, explained


def _last_report(store: Store) -> str | None:
    if (experiment := store.experiments().get(views.REPORTS)) is None:
        return None
    found = store.client.search_runs([experiment], f"tags.`{views.DESCRIPTION}` != ''", max_results=1)
    return views.report_page(experiment, found[0].info.run_id) if found else None


def _announce(address: str, runs: str, report: str | None) -> None:
    link = address + runs
    lines = [f"Runs:    {link}", f"Charts:  {link}&compareRunsMode=CHART"]
    print(*lines, *([f"Ranking: {address}{report}"] if report else []), sep="\n", flush=True)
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
        store.save_view(experiment := store.find_experiment(arguments.experiment)[1])
        pages = views.runs_page(experiment), _last_report(store)
    if not location.is_database(uri) and (address := views.address(uri)):
        _announce(address, *pages)
        print("Press 'Override saved view' there once, and your browser will keep its columns.", file=sys.stderr)
        return 0
    with suppress(KeyboardInterrupt), serving(store, arguments.port) as (address, server):
        _announce(address, *pages)
        print("Ctrl-C stops the server.", file=sys.stderr)
        return server.wait()
    return 0
