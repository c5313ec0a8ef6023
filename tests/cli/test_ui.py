"""The real MLflow UI in headless Chromium."""

import os
import re
import shutil
import signal

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from helpers import runs, wait_for

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium on the PATH")
def test_from_the_printed_link_one_sees_runs_sorts_them_and_compares_plots(kernelgap, shell, folder):
    kernelgap("-m", "kernel=rbf,matern12,matern52")
    ranked = [run.info.run_name for run in sorted(runs(folder), key=lambda run: -run.data.metrics["diag_nlml_ood"])]
    server = shell.start("ui")
    table, charts = (server.stdout.readline().split()[1] for _ in range(2))
    assert table.startswith("http://127.0.0.1:")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page(
            viewport={"width": 1800, "height": 900}
        )
        expect.set_options(timeout=60_000)
        page.goto(table)
        names = page.get_by_role("link", name=re.compile("^gap: "))
        expect(names).to_have_count(3)
        page.get_by_role("button", name=re.compile("^Sort")).click()
        page.get_by_role("menu").get_by_text("diag_nlml_ood", exact=True).click()
        page.keyboard.press("Escape")
        wait_for(
            lambda: (
                [
                    each.inner_text()
                    for each in sorted(names.all(), key=lambda each: (each.bounding_box() or {"y": 0})["y"])
                ]
                == ranked
            ),
            30,
        )
        page.goto("about:blank")
        page.goto(charts)
        plots = page.locator("img[src^='blob:']")
        expect(plots).to_have_count(3)
        wait_for(lambda: all(plots.evaluate_all("images => images.map(each => each.naturalWidth > 0)")), 30)
        assert len({round(each.bounding_box()["y"]) for each in plots.all()[:2]}) == 1
    family = psutil.Process(server.pid).children(recursive=True)
    server.send_signal(signal.SIGTERM)
    assert server.wait(30) == 0
    assert not [each for each in family if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
