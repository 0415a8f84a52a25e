"""The heaviest requests that a client can send, for drills and benchmarks."""

import json
import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from drills import sites
from tests.support import traces
from tests.support.installation import Installation

MB = 2**20
EXPORT_MB = 60
RETRY_SECONDS = 240


def large_export() -> bytes:
    """Returns a legal export of about 60 MB, with one conversation. None of its text is repeated."""
    app = traces.App(secrets.token_hex(8))
    for _ in range(EXPORT_MB):
        app.span("download", {"payload": secrets.token_hex(MB // 2)})
    return json.dumps(traces.export(app.spans)).encode()


def export_all_at_once(site: Installation, exports: list[bytes]) -> Counter[int]:
    """Sends each as an exporter does, again after a 503 with `Retry-After`. Returns all the statuses."""

    def export(body: bytes) -> Counter[int]:
        statuses: Counter[int] = Counter()
        deadline = time.monotonic() + RETRY_SECONDS
        with sites.client(site) as client:
            while time.monotonic() < deadline:
                response = client.post("/v1/traces", content=body, headers=sites.JSON)
                statuses[response.status_code] += 1
                if response.status_code != 503:
                    break
                time.sleep(int(response.headers["Retry-After"]))
        return statuses

    with ThreadPoolExecutor(len(exports)) as exporters:
        return sum(exporters.map(export, exports), Counter())


def upload_200_mb(site: Installation, token: str) -> int:
    """Returns the status that a client sees which sends its whole file first."""
    with sites.client(site) as client:
        files = {"file": ("spans.json", bytes(200 * MB))}
        headers = {"Authorization": f"Bearer {token}"}
        return client.post("/api/v1/trajectories/import/", files=files, headers=headers).status_code
