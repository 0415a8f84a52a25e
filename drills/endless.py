"""Lets one conversation grow past 100,000 spans, while prompts are fetched, the Lab is run and it is read."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.ingest import endless_batches, export
from benchmarks.lab import new_lab, timed_run
from benchmarks.provider import provider_process
from drills import sites
from drills.background import repeating
from drills.fetch_probe import fetching, publish_probed_prompt
from drills.postgresql import private_postgresql
from drills.promises import Promise, in_time
from tests.support.installation import Installation, Process

NAME = "endless"
# Half of the exchanges are a trace each, and the other half are all one trace.
EXCHANGES = 17_000
SPANS = 6 * EXCHANGES
TURNS = 2 * EXCHANGES
LIMIT_SECONDS = 1
MAX_GROWTH_MB = 200


class MemoryWatch:
    """Notes by how much each of a server's processes has grown at most."""

    def __init__(self, server: Process) -> None:
        self._at_rest = {process: process.memory_info().rss for process in server.family()}
        self._most_growth = 0

    def look(self) -> None:
        for process, at_rest in self._at_rest.items():
            self._most_growth = max(self._most_growth, process.memory_info().rss - at_rest)

    def promise(self) -> Promise:
        growth_mb = self._most_growth / 1e6
        return Promise(
            f"no process grows by {MAX_GROWTH_MB} MB", growth_mb < MAX_GROWTH_MB, f"{growth_mb:.0f} MB"
        )


def drill(folder: Path, *, on_postgresql: bool) -> Iterator[Promise]:
    with ExitStack() as stack:
        database = stack.enter_context(private_postgresql()) if on_postgresql else None
        site = stack.enter_context(sites.installation(folder / "home", database, lab_runs_per_minute=10_000))
        site.token = site.new_token("admin", "admin")
        server = site.serve()
        publish_probed_prompt(site)
        site.add_models(stack.enter_context(provider_process()), "lab-10ms")
        lab = new_lab(site, "lab-10ms")
        timed_run(site, lab)
        bodies = list(endless_batches(NAME, EXCHANGES // 2, seed=1))
        bodies += endless_batches(NAME, EXCHANGES // 2, seed=2, is_one_trace=True)
        memory = MemoryWatch(server)
        lab_seconds = []

        with (
            fetching(site) as fetches,
            repeating(lambda: lab_seconds.append(timed_run(site, lab)), pause=0.3),
            repeating(memory.look, pause=0.2),
        ):
            with repeating(lambda: _row(site), pause=5):
                export(site, bodies)
            yield in_time(
                "every span is listed", sites.seconds_until(lambda: _row(site).get("span_count") == SPANS)
            )
            yield _nothing_is_lost(site)
            yield _appending_is_quick(site)
            site.request("DELETE", f"trajectories/{_row(site)['id']}/")
            yield Promise("it can be deleted", not _row(site), "")

        yield fetches.promise()
        detail = f"{len(lab_seconds)} runs, worst {max(lab_seconds):.2f} s"
        yield Promise(f"a Lab run takes under {LIMIT_SECONDS} s", max(lab_seconds) < LIMIT_SECONDS, detail)
        yield memory.promise()


def _row(site: Installation) -> dict[str, Any]:
    rows = site.get(f"trajectories/?external_id={NAME}")["results"]
    return rows[0] if rows else {}


def _nothing_is_lost(site: Installation) -> Promise:
    rows = sites.every_row(site, "trajectories/")
    counts = [(row["span_count"], row["turn_count"]) for row in rows]
    detail = f"{SPANS} acknowledged; spans and turns of each conversation: {counts}"
    return Promise("no acknowledged span is lost", counts == [(SPANS, TURNS)], detail)


def _appending_is_quick(site: Installation) -> Promise:
    """Sends one more exchange, lists, and opens the last turn as the page does."""
    bodies = list(endless_batches(NAME, 1, seed=3))
    began = time.monotonic()
    export(site, bodies)
    row = _row(site)
    last = row["turn_count"]
    for path in (f"?around={last}", f"turns/{last}/", f"turns/{last}/diff/"):
        site.get(f"trajectories/{row['id']}/{path}")
    seconds = time.monotonic() - began
    is_kept = last == TURNS + 2 and seconds < 2 * LIMIT_SECONDS
    what = f"a new turn is listed and opened within {2 * LIMIT_SECONDS} s"
    return Promise(what, is_kept, f"turn {last}, {seconds:.2f} s")
