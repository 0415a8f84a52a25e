import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from evalplatform.core.percentiles import nearest_rank
from tests.support.browser import SHELL, WHOLE_BROWSERS, chromium, log_in
from tests.support.installation import Installation


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    limit: float
    unit: str
    detail: str = ""
    is_minimum: bool = False

    @property
    def is_met(self) -> bool:
        return self.value > self.limit if self.is_minimum else self.value < self.limit


def tail_ms(what: str, seconds: list[float], limit: float) -> Figure:
    """The 95th percentile is held against the target; the median and the worst stand beside it."""
    values = sorted(round(value * 1000) for value in seconds)
    detail = f"median {nearest_rank(values, 0.5)}, worst {max(values)}, n={len(values)}"
    return Figure(f"{what}, 95th percentile", nearest_rank(values, 0.95) or 0, limit, "ms", detail)


@contextmanager
def admin_page(site: Installation) -> Iterator[Any]:
    password = "benchmark password 1"
    site.request("PATCH", "users/1/", {"password": password})
    with chromium((*WHOLE_BROWSERS, SHELL)) as browser:
        page = browser.new_page()
        log_in(page, site.url, "admin", password)
        yield page


def cost(site: Installation, work: Callable[[], object]) -> tuple[float, float]:
    """Seconds, and the most that the server's memory rose, in MB."""
    family, done = site.server.family(), threading.Event()
    samples = []

    def watch() -> None:
        while True:
            samples.append(sum(process.memory_info().rss for process in family) / 1e6)
            if done.wait(0.05):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    began = time.monotonic()
    work()
    seconds = time.monotonic() - began
    done.set()
    watcher.join()
    return seconds, max(samples) - samples[0]
