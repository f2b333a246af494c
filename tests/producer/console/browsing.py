"""A browser on the console, which notices whatever goes wrong in its pages."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import PATIENCE

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}, "color_scheme": "light"},
    "phone": {"viewport": {"width": 375, "height": 740}, "color_scheme": "dark", "has_touch": True, "is_mobile": True},
}
# The first has no windows to build, and takes a fraction of the others' time.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
# The last leaves Chromium no way to find another host.
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-gpu",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Sifted in the page, since the whole report takes longer to send than to make.
_SERIOUS_FINDINGS = """
axe.run({resultTypes: ["violations"], preload: false, iframes: false, selectors: false})
  .then(({violations}) => violations
    .filter(({impact}) => ["serious", "critical"].includes(impact))
    .flatMap(({id, nodes}) => nodes.map((node) => [id, node.html, node.failureSummary])))
"""


@contextmanager
def chromium():
    if not (program := next(filter(None, map(shutil.which, _PROGRAMS)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Needs chromium on PATH; `make test` installs it")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS, timeout=PATIENCE * 1000)
        yield browser
        browser.close()


class Tab:
    """`page` is Playwright's. `problems` has each console error, and each request to another host."""

    def __init__(self, browser, console, screen):
        self.console, self.screen, self.url, self.problems = console, screen, console.url, []
        self.context = browser.new_context(**SCREENS[screen], reduced_motion="reduce", locale="en-GB")
        self.context.set_default_timeout(PATIENCE * 1000)
        self._allowed = []
        self.context.on("console", self._on_message)
        self.context.on("weberror", lambda error: self.problems.append(str(error.error)))
        self.context.on("request", self._on_request)
        self.page = self.context.new_page()

    def sign_in(self, role="operator"):
        """As someone whose name is their role."""
        self.context.add_cookies([{"name": "crewq_sign_in", "value": self.console.cookie(role), "url": self.url}])

    def open(self, path):
        self.page.goto(self.url + path)
        return self.page

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, control):
        """By touch on a phone. `control` is a locator, or the name of a button."""
        control = self.button(control) if isinstance(control, str) else control
        # It may be on a page that a script is yet to go to, whose own scripts must have run.
        control.wait_for()
        self.page.wait_for_load_state()
        control.tap() if self.screen == "phone" else control.click()
        # A link returns once its page has begun to arrive, which is before that page's scripts have run.
        self.page.wait_for_load_state()

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def refresh(self):
        """Takes the next live update now."""
        self.page.evaluate("import(document.documentElement.dataset.root + 'static/live.js').then(it => it.refresh())")

    def stop_polling(self):
        """Until the next page, only `refresh` updates this one. It would load again on finding its subject deleted."""
        self.page.evaluate("void Object.defineProperty(document, 'hidden', {value: true})")

    def allow(self, *failures):
        """Chromium logs each failed request as an error. Name those that the test causes: 409, or "ERR_"."""
        self._allowed += map(str, failures)

    def check(self, name=None):
        """Nothing is wider than the screen, and axe-core has no serious finding: in the dark on a phone, else light.

        With CONSOLE_SCREENSHOTS set to a folder, the page is saved there under `name`, in both themes.
        """
        self.page.wait_for_load_state()
        if name and (folder := os.environ.get("CONSOLE_SCREENSHOTS")):
            for theme in ("light", "dark"):
                self.page.emulate_media(color_scheme=theme)
                self.page.screenshot(path=Path(folder, f"{name}-{self.screen}-{theme}.png"), full_page=True)
            self.page.emulate_media(color_scheme=SCREENS[self.screen]["color_scheme"])
        width = self.page.evaluate("document.documentElement.scrollWidth")
        assert width <= SCREENS[self.screen]["viewport"]["width"], "The page scrolls sideways"
        assert self.page.evaluate(f"{AXE_SCRIPT};{_SERIOUS_FINDINGS}") == []

    def _on_message(self, message):
        failure = re.match("Failed to load resource: (.*)", message.text)
        if message.type == "error" and not (failure and any(it in failure[1] for it in self._allowed)):
            self.problems.append(f"{message.text} ({message.location['url']})")

    def _on_request(self, request):
        if urlsplit(request.url).hostname != "127.0.0.1":
            self.problems.append(f"A request to {request.url}")
