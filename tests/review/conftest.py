import os
import shutil

import pytest

from routing_graph.checkpointers import SQLSaver
from tests.review.site import Site

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def saver(tmp_path):
    with SQLSaver(f"sqlite:///{tmp_path}/runs.db") as saver:
        yield saver


@pytest.fixture
def site(saver):
    with Site(saver) as site:
        yield site


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, no other test can start an event loop."""
    names = (os.environ.get("ROUTING_GRAPH_TEST_BROWSER"), "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, filter(None, names))), None)
    if path is None:
        (pytest.fail if os.environ.get("ROUTING_GRAPH_REQUIRE_BROWSER") else pytest.skip)("Chromium is not on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def tabs(browser, site):
    """Opens tabs, and afterwards requires that none had a script error, broke the policy or left the site."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(15_000)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    context.on("request", lambda sent: sent.url.startswith((site.url, "file:")) or faults.append(sent.url))

    def open_tab(address=""):
        page = context.new_page()
        page.goto(address if address.startswith("file:") else site.url + address)
        return page

    yield open_tab
    context.close()
    assert not faults
