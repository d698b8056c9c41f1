"""The size of each model's page, the time to write it, and the time until Chromium has drawn it and can be used.

python benches/viewer.py target/release/tfinspect MODEL...        Needs: playwright, and chromium on the PATH
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

REPEATS = 3
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Since the navigation began, once the next frame has been painted.
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"


def seconds_to_write(program: str, model: str, page: Path) -> float:
    start = time.perf_counter()
    subprocess.run([program, "graph", model, "-o", page], check=True)
    return time.perf_counter() - start


def seconds_to_open(browser: Browser, page: Path) -> float:
    with browser.new_page(viewport={"width": 1366, "height": 768}) as tab:
        tab.goto(page.as_uri())
        tab.wait_for_selector("#viewer[data-ready]", timeout=120_000)
        return float(tab.evaluate(PAINTED))


def main() -> None:
    program, *models = sys.argv[1:]
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = Path(scratch) / "page.html"
        for model in models:
            writing = statistics.median(seconds_to_write(program, model, page) for _ in range(REPEATS))
            opening = statistics.median(seconds_to_open(browser, page) for _ in range(REPEATS))
            print(f"{model}: {page.stat().st_size / 1e6:.2f} MB, written in {writing:.2f} s, open in {opening:.2f} s")


if __name__ == "__main__":
    main()
