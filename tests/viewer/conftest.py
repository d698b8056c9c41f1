"""Drives the pages that `tfinspect` writes in headless Chromium. Both programs are taken from the PATH."""

import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

MODELS = Path(__file__).resolve().parents[2] / "fixtures" / "models"
LAPTOP = {"width": 1366, "height": 768}


class Viewer:
    """A page, in its user's terms."""

    def __init__(self, page):
        self.page = page

    def go_to(self, address):
        self.page.goto(address)
        self.page.wait_for_selector("#viewer[data-ready]", timeout=120_000)

    def box(self, title):
        return self.page.locator(".box").filter(has=self.page.locator(".title").get_by_text(title, exact=True)).first

    def click(self, title):
        self.page.click("#fit")
        self.box(title).click()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def titles(self, classes=""):
        return self.texts(f".box{classes}:not(.outside) > .title")

    def trail(self):
        return self.texts("#trail button")[1:]

    def section(self, heading):
        return self.page.locator(f'#panel [data-section="{heading}"]')

    def fill(self, title):
        return self.box(title).locator("rect").last.evaluate("rect => getComputedStyle(rect).fill")


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def models():
    return MODELS


@pytest.fixture
def view(browser, tmp_path):
    """Runs a command that ends in the name of a page, in the folder of the fixtures, and opens that page.

    No page may report an error, open a dialog, or ask for anything but itself.
    """
    faults = []
    pages = []

    def open_page(*arguments, **settings):
        path = tmp_path / f"{len(pages)}.html"
        written = subprocess.run(["tfinspect", *map(str, arguments), path], cwd=MODELS, capture_output=True, text=True)
        assert path.exists(), written.stderr
        page = browser.new_page(**{"viewport": LAPTOP, **settings})
        pages.append(page)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", faults.append)
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request))
        viewer = Viewer(page)
        viewer.go_to(path.as_uri())
        return viewer

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
