"""Measures the overview, how soon a failure is in a problem and a webhook, and what counting costs ingest."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from statistics import fmean
from unittest.mock import patch

from benchmarks.conversations import small_traces
from benchmarks.measuring import Figure, django_environment, listed, seconds_taken
from benchmarks.replay import export
from tests.support import installation, traces
from tests.support.installation import Installation

TURNS = 1_000_000
# Ingest must last for several rounds of the periodic tasks, or it might meet none.
TRACES = 8000
# This command is the server with monitoring's tasks left unregistered.
WITHOUT_COUNTING = f"""#!{sys.executable}
from evalplatform.cli import main
from monitoring.apps import MonitoringConfig

MonitoringConfig.ready = lambda self: None
main()
"""


def overview(site: Installation) -> Iterator[Figure]:
    command = [sys.executable, "-m", "benchmarks.counted_rows", str(TURNS)]
    filled = subprocess.run(command, env=django_environment(site), check=True, stdout=subprocess.PIPE)
    rows = json.loads(filled.stdout)
    path = f"production/?since={rows['since'].replace('+00:00', 'Z')}"
    times = [seconds_taken(site.get, path) for _ in range(5)]
    report = site.get(path)
    assert (report["conversations"], report["calls"]) == (rows["conversations"], rows["calls"])
    assert rows["calls"] >= TURNS
    yield Figure("overview of 1,000,000 turns over 30 days, worst of 5", max(times), 1, "s", listed(times))

    times = [seconds_taken(site.get, "overview/") for _ in range(5)]
    assert all(app["problems"] for app in site.get("overview/")["apps"])
    yield Figure("the home page's figures with those turns, worst of 5", max(times), 1, "s", listed(times))


def seconds_to_problem(site: Installation, number: int) -> float:
    """It watches the list of trajectories, since the list of problems would do the counting itself."""
    app = traces.App(f"failing-{number}", start_ns=time.time_ns())
    app.call([traces.user("Refund it.")], traces.asks("refund"))
    app.tool("refund", error=f"order {number} is closed")
    began = time.monotonic()
    site.post("/v1/traces", traces.export(app.spans, {"deployment.environment.name": "staging"}))
    while site.get("trajectories/?problem=1")["count"] < number and time.monotonic() < began + 120:
        time.sleep(0.1)
    return time.monotonic() - began


def seconds_to_webhook(site: Installation, number: int) -> float:
    """Each tool is a new problem. All but the first also wait out the pause between two messages."""
    app = traces.App(f"alerting-{number}", start_ns=time.time_ns())
    app.call([traces.user("Refund it.")], traces.asks(f"tool_{number}"))
    app.tool(f"tool_{number}", error="it is closed")
    began = time.monotonic()
    site.post("/v1/traces", traces.export(app.spans))
    while site.get("deliveries/?event=alert.opened")["count"] < number and time.monotonic() < began + 120:
        time.sleep(0.1)
    return time.monotonic() - began


def seconds_to_ingest(bodies: list[bytes], command: str) -> float:
    """Returns how long a new installation takes to store the spans and to list their conversations."""
    with tempfile.TemporaryDirectory() as home, Installation(home) as fresh:
        fresh.token = fresh.new_token("admin", "admin")
        with patch.object(installation, "COMMAND", command):
            fresh.server = fresh.serve()
        began = time.monotonic()
        export(fresh, bodies)
        assert fresh.get("trajectories/?has_turns=true")["count"] == TRACES
        return time.monotonic() - began


def ingest_slowdown(site: Installation) -> Figure:
    without_counting = site.home / "without-counting"
    without_counting.write_text(WITHOUT_COUNTING)
    without_counting.chmod(0o700)
    bodies = list(small_traces(TRACES, seed=1))
    times_with = []
    times_without = []
    for _ in range(2):
        times_with.append(seconds_to_ingest(bodies, installation.COMMAND))
        times_without.append(seconds_to_ingest(bodies, str(without_counting)))
    slowdown = 100 * (fmean(times_with) / fmean(times_without) - 1)
    detail = f"with {listed(times_with)} s, without {listed(times_without)} s"
    return Figure(f"ingest of {4 * TRACES:,} spans, slower with counting on", slowdown, 20, "%", detail)


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    times = [seconds_to_problem(site, number) for number in (1, 2, 3)]
    yield Figure(
        "a failed tool's span until it is in a problem, worst of 3", max(times), 60, "s", listed(times)
    )
    site.post("webhooks/", {"name": "Team", "format": "json", "url": f"{provider_url}/webhook"})
    times = [seconds_to_webhook(site, number) for number in (1, 2, 3)]
    yield Figure(
        "a failed tool's span until its webhook is queued, worst of 3", max(times), 60, "s", listed(times)
    )
    yield from overview(site)
    site.server.stop()
    yield ingest_slowdown(site)
