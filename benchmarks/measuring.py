from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from evalplatform.core.percentiles import nearest_rank
from tests.support.browser import chromium, log_in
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
    with chromium() as browser:
        page = browser.new_page()
        log_in(page, site.url, "admin", password)
        yield page
