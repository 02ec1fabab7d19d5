"""The system's headless Chromium, driven by Playwright, kept to files and loopback."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import pytest


@dataclass
class Browser:
    page: object
    errors: list = field(default_factory=list)  # From the console, and uncaught.
    outside: list = field(default_factory=list)  # Requests that were stopped from leaving.


@contextmanager
def chromium(width=1280, height=900):
    """Skips the test where Chromium is not installed."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        process = playwright.chromium.launch(executable_path=program, args=[no_names])
        page = process.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)  # Only keeps a broken test from hanging.
        browser = Browser(page)

        def is_outside(url):
            parts = urlsplit(url)
            return parts.scheme in ("http", "https") and parts.hostname != "127.0.0.1"

        def stop(route):
            browser.outside.append(route.request.url)
            route.abort()

        page.route(is_outside, stop)
        page.on("console", lambda line: line.type == "error" and browser.errors.append(line.text))
        page.on("pageerror", lambda error: browser.errors.append(str(error)))
        try:
            yield browser
        finally:
            process.close()
