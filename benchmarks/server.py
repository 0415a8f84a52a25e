import time
from collections.abc import Iterator

from benchmarks.measuring import Figure
from tests.support.installation import Installation, Process
from tests.support.waiting import eventually


def memory_mb(server: Process) -> float:
    return sum(process.memory_full_info().pss for process in server.family()) / 1e6


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    site.add_models(provider_url, "a-10ms", "b-10ms")
    times = []
    for _ in range(3):
        site.server.stop()
        began = time.monotonic()
        site.server = site.serve()
        session = site.post("sessions/", {"question": "Ready?", "models": ["a-10ms", "b-10ms"]})
        eventually(lambda pk=session["id"]: site.get(f"sessions/{pk}/")["status"] == "done")
        times.append(time.monotonic() - began)
    yield Figure("serve until a first comparison is answered, worst of 3", max(times), 5, "s")
    time.sleep(6)
    yield Figure("memory at rest, all processes (PSS)", memory_mb(site.server), 500, "MB")
