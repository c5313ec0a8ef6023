"""The real MLflow UI in headless Chromium."""

import os
import re
import shutil
import signal

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from helpers import free_port, listening, runs, wait_for

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SWEEP = ("-m", "method=rbf,matern12,matern52")

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium on the PATH")


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        yield browser.new_page(viewport={"width": 1800, "height": 900})


def links(text):
    return dict(re.findall(r"^(\w+): +(http\S+)$", text, re.MULTILINE))


def names(page):
    return page.get_by_role("link", name=re.compile("^gap: "))


def shows_columns(page):
    expect(names(page)).to_have_count(3)
    for column in ("kernelgap.dataset", "kernelgap.method", "seed", "diag_nlml_ood", "rmse_ood"):
        expect(page.get_by_role("columnheader").get_by_text(column, exact=True)).to_be_in_viewport()


def shows_posteriors(page):
    expect(plots := page.locator("img[src^='blob:']")).to_have_count(3)
    wait_for(lambda: all(plots.evaluate_all("images => images.map(each => each.naturalWidth > 0)")), 30)


def shows_ranking(page):
    frame = page.frame_locator("iframe")
    expect(frame.get_by_role("cell", name="matern52", exact=True).first).to_be_visible()
    expect(frame.get_by_role("img")).to_have_count(4)


def survives_refresh_and_back(page, shows, away):
    shows(page)
    page.reload()
    shows(page)
    before = page.url
    away.first.click()
    page.wait_for_url(lambda url: url != before)
    page.go_back()
    shows(page)


def test_every_printed_link_keeps_its_view(kernelgap, shell, folder, page):
    kernelgap("method=rbf")
    server = shell.start("ui")
    started = links(server.stdout.readline() + server.stdout.readline())
    assert started["Charts"] == f"{started['Runs']}&compareRunsMode=CHART"
    printed = links(kernelgap(*SWEEP, "tracking.experiment=later").err)
    page.goto(printed["Runs"])
    survives_refresh_and_back(page, shows_columns, names(page))
    worst = max(runs(folder)[1:], key=lambda run: run.data.metrics["diag_nlml_ood"])
    page.get_by_role("button", name=re.compile("^Sort")).click()
    page.get_by_role("menu").get_by_text("diag_nlml_ood", exact=True).click()
    expect(page.locator("[row-index='0']").get_by_role("link", name=worst.info.run_name)).to_be_visible()
    page.goto("about:blank")
    page.goto(f"{printed['Runs']}&compareRunsMode=CHART")
    survives_refresh_and_back(page, shows_posteriors, names(page))
    page.goto(printed["Ranking"])
    survives_refresh_and_back(page, shows_ranking, page.get_by_role("tab", name="Overview"))

    family = psutil.Process(server.pid).children(recursive=True)
    server.send_signal(signal.SIGTERM)
    assert server.wait(30) == 0
    assert not [each for each in family if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
    assert "(after: kernelgap ui)" in kernelgap("method=rbf").err


@pytest.mark.slow
def test_a_plain_tracking_server_keeps_the_view_after_one_click(kernelgap, shell, folder, page):
    port, quick = free_port(), {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    with (folder / "server.log").open("w") as log:
        words = ("server", "--port", port, "--workers", 1, "--backend-store-uri", "sqlite:///mlruns/mlflow.db")
        shell.start(*words, program="mlflow", env=quick, stdout=log, stderr=log)
    wait_for(lambda: listening(port))
    swept = links(kernelgap(*SWEEP, f"tracking.uri=http://127.0.0.1:{port}").err)
    result = kernelgap("ui", f"--tracking-uri=http://127.0.0.1:{port}")
    assert swept.items() <= links(result.out).items()
    page.goto(swept["Runs"])
    page.get_by_role("button", name=re.search("Press '(.*)'", result.err)[1]).click()
    page.get_by_role("button", name="Close", exact=True).first.click()  # MLflow's assistant
    survives_refresh_and_back(page, shows_columns, names(page))
    page.goto(swept["Ranking"])
    shows_ranking(page)
