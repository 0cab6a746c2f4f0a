"""Drives headless Chromium, and watches for what an offline page must not do.

with browser.launch() as chromium, browser.visit(chromium, "profile.html") as page:
    page.click("#zoom")  # A page of Playwright.
"""

from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from support import needs

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextmanager
def launch():
    """One at a time in a thread: keep it in a fixture of module scope at most."""
    executable = needs.tool("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable, args=FLAGS)
        try:
            yield chromium
        finally:
            chromium.close()


class Watch:
    """What a page has logged as errors, and the addresses that it asked for besides its own."""

    def __init__(self, page, own_url, local_files):
        self.errors = []
        self.requests = []
        self.own_url = own_url.partition("#")[0]
        self.harmless = ("data:", "blob:", *(["file:"] if local_files else []))
        page.on("console", self.on_console)
        page.on("pageerror", lambda error: self.errors.append(error.stack or str(error)))
        page.on("dialog", self.on_dialog)
        page.on("request", self.on_request)
        page.on("websocket", self.on_request)

    def on_console(self, message):
        if message.type == "error":
            self.errors.append(message.text)

    def on_dialog(self, dialog):
        self.errors.append(f"the page opened a dialog: {dialog.message}")
        dialog.dismiss()

    def on_request(self, request):
        url = request.url.partition("#")[0]
        if url != self.own_url and not url.startswith(self.harmless):
            self.requests.append(url)


@contextmanager
def visit(chromium, where, check=True, local_files=False, **options):
    """The page at a path, or at a file: or loopback URL. `page.watch` is its Watch.

    With `check`, leaving the block fails if the page logged an error or made a request.
    `local_files` lets it load other files. `options` are those of Playwright's `new_context`.
    """
    url = str(where) if "://" in str(where) else Path(where).resolve().as_uri()
    with chromium.new_context(**{"viewport": {"width": 1280, "height": 800}, **options}) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.watch = Watch(page, url, local_files)
        page.goto(url)
        try:
            yield page
            page.evaluate("0")  # Delivers the events that are still on their way.
        except Exception as error:
            error.add_note(f"the page's errors: {page.watch.errors}")
            raise
        if check:
            assert page.watch.errors == [], page.watch.errors
            assert page.watch.requests == [], page.watch.requests
