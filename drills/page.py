"""Pages left open in Chromium. Nothing here clicks or reloads them."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import BrowserContext

from drills import sites
from drills.promises import RESUME_SECONDS, Promise
from tests.support.browser import chromium, log_in
from tests.support.installation import Installation

PASSWORD = "a password for drills 1"
# The causes of a run's errors are part of its results, and no sign that the page is behind.
NOTICE_SELECTOR = "#app .ep-note:not(#causes .ep-note)"


class OpenPage:
    def __init__(self, site: Installation, browser: BrowserContext) -> None:
        self._site = site
        self._page = browser.new_page()
        self._problems: list[str] = []
        self._page.on("pageerror", lambda error: self._problems.append(error.message))

    def open(self, path: str, *, ready: str) -> None:
        self._page.goto(self._site.url + path)
        self._page.wait_for_selector(ready)
        self._page.evaluate("window.isFirstLoad = true")

    def _text(self, selector: str) -> str:
        texts = self._page.locator(selector).all_inner_texts()
        words = " ".join(texts).split()
        return " ".join(words)

    def comes_to_show(self, what: str, patterns: dict[str, str], detail: str) -> Promise:
        """Waits until each selector's text matches its pattern, and no error or notice is left."""

        def is_shown() -> bool:
            matches = (re.search(pattern, self._text(selector)) for selector, pattern in patterns.items())
            return all(matches) and not self._text(NOTICE_SELECTOR)

        began = time.monotonic()
        problems = list(self._problems)
        if not sites.within(RESUME_SECONDS, is_shown):
            problems.append(f"it shows: {self._text('#app')[:300]}")
        if not self._page.evaluate("window.isFirstLoad"):
            problems.append("it was loaded again")
        if problems:
            return Promise(what, False, "; ".join(problems))
        return Promise(what, True, f"{detail}, {time.monotonic() - began:.1f} s after the API")


class RunPage(OpenPage):
    def watch(self, run: dict[str, Any]) -> None:
        self.open(run["url"], ready="#pass-rate")

    def catches_up(self, run: dict[str, Any]) -> Promise:
        """Checks the page's progress and board against `run`, which has just been read from the API."""
        progress = f"{run['done']} of {run['total']} done"
        patterns = {
            f"#progress[data-status={run['status']}]": rf"\b{progress}",
            "#pass-rate": rf"\b{run['passed']} of {run['passed'] + run['failed']} cases passed",
        }
        return self.comes_to_show("the run's open page catches up by itself", patterns, f"“{progress}”")


@contextmanager
def admins_browser(site: Installation) -> Iterator[BrowserContext]:
    site.request("PATCH", "users/1/", {"password": PASSWORD})
    with chromium() as browser:
        context = browser.new_context()
        page = context.new_page()
        log_in(page, site.url, "admin", PASSWORD)
        page.close()
        yield context
