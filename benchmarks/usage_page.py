import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.measuring import Figure, admin_page
from tests.support.installation import Installation

ROWS = 1_000_000


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    environment = {**site.environment, "DJANGO_SETTINGS_MODULE": "evalplatform.settings"}
    subprocess.run([sys.executable, "-m", "benchmarks.ledger_rows", str(ROWS)], env=environment, check=True)
    with admin_page(site) as page:
        times = []
        for _ in range(5):
            began = time.monotonic()
            page.goto(f"{site.url}/admin/usage/tally/")
            page.wait_for_selector(f"#totals >> text={ROWS:,}")
            times.append(time.monotonic() - began)
    assert site.get("usage/report/")["total"]["usage"] == site.get("usage/summary/")["usage"]
    detail = ", ".join(f"{seconds:.2f}" for seconds in times)
    yield Figure("usage page drawn, 1,000,000 rows in view, worst of 5", max(times), 1, "s", detail)
