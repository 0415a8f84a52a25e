"""Measures fetches of a live prompt while the server takes its heaviest requests.

`large_writes.py` measures them beside the largest imports.
"""

import json
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measuring import Figure
from drills import sites
from drills.fetch_probe import LIMIT_MS, fetching, publish_probed_prompt
from drills.large_requests import export_all_at_once, large_export, upload_200_mb
from tests.support import traces
from tests.support.installation import Installation

EXPORTERS = 16
EXPORT_SECONDS = 10
UPLOADS = 5


def oversized_uploads(site: Installation) -> None:
    for _ in range(UPLOADS):
        assert upload_200_mb(site, site.token) == 413


def four_large_exports(site: Installation) -> None:
    assert export_all_at_once(site, [large_export() for _ in range(4)])[200] == 4


def many_exporters(site: Installation) -> None:
    def export_until(end: float) -> None:
        with sites.client(site) as client:
            while time.monotonic() < end:
                app = traces.App(secrets.token_hex(8))
                for _ in range(6):
                    app.call([traces.user(secrets.token_hex(800))], traces.says("Done."))
                body = json.dumps(traces.export(app.spans))
                client.post("/v1/traces", content=body, headers=sites.JSON).raise_for_status()

    with ThreadPoolExecutor(EXPORTERS) as exporters:
        list(exporters.map(export_until, [time.monotonic() + EXPORT_SECONDS] * EXPORTERS))


LOADS: dict[str, Callable[[Installation], None]] = {
    "uploads of 200 MB": oversized_uploads,
    "four exports of 60 MB": four_large_exports,
    "16 exporters": many_exporters,
}


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    publish_probed_prompt(site)
    failed = 0
    for name, load in LOADS.items():
        with fetching(site) as fetches:
            load(site)
        failed += fetches.failures.total()
        yield Figure(
            f"a fetch beside {name}, 99th percentile", fetches.p99_ms, LIMIT_MS, "ms", fetches.detail
        )
    yield Figure("fetches that failed under these loads", failed, 1, "")
