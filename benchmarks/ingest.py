"""Measures ingest in turn with the release, and a Lab run beside the heaviest writes of traces."""

import http.client
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from unittest.mock import patch
from urllib.parse import urlsplit

from benchmarks.baseline import in_turn, is_release
from benchmarks.conversations import TrafficWriter, encoded, lone_exchanges, small_traces
from benchmarks.lab import new_lab, timed_run
from benchmarks.measuring import Figure
from drills.postgresql import private_postgresql
from evalplatform.core.db.bulk_sql import chunks
from tests.support.installation import Installation
from tests.support.traces import says, user

EXPORTERS = 16
BATCHES_OF_AN_EXPORTER = 40
# An exchange with this many words in its question makes a batch of about 15 kB.
WORDS = 55
SMALL_TRACES = 1250
ENDLESS_EXCHANGES = 17_000
EXCHANGES_IN_A_BATCH = 85
MAX_TURNS_IN_A_FILE = 20_000
MAX_SPANS_IN_A_REQUEST = 20_000
WORDS_IN_24_MB = 3_600_000
WAIT_SECONDS = 120


def export(site: Installation, bodies: Iterable[bytes]) -> None:
    """Sends the bodies in turn on one connection, with a client that takes little of the processor."""
    headers = {"Authorization": f"Bearer {site.token}", "Content-Type": "application/x-protobuf"}
    server = http.client.HTTPConnection(urlsplit(site.url).netloc, timeout=WAIT_SECONDS)
    try:
        for body in bodies:
            server.request("POST", "/v1/traces", body, headers)
            response = server.getresponse()
            answer = response.read()
            assert response.status == 200, answer
    finally:
        server.close()


def wait_until(is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not is_done():
        assert time.monotonic() < deadline, "The spans were not listed in time."
        time.sleep(0.02)


def _listed_count(site: Installation) -> int:
    return site.get("trajectories/?has_turns=true&page_size=1")["count"]


@dataclass
class IngestTimer:
    """Times exporters from their first request until all is listed. Each has its own list of bodies."""

    bodies_by_exporter: list[list[bytes]]
    conversations: int
    spans: int
    lags: list[float] = field(default_factory=list)
    """In each run of today's code, all was listed this many seconds after the last 200."""

    def spans_a_second(self, site: Installation) -> float:
        site.token = site.new_token("admin", "admin")
        site.serve()
        export(site, small_traces(10, seed=99))
        wait_until(lambda: _listed_count(site) == 10)
        began = time.monotonic()
        with ThreadPoolExecutor(len(self.bodies_by_exporter)) as exporters:
            list(exporters.map(partial(export, site), self.bodies_by_exporter))
        acknowledged = time.monotonic()
        wait_until(lambda: _listed_count(site) == 10 + self.conversations)
        listed = time.monotonic()
        if not is_release(site):
            self.lags.append(listed - acknowledged)
        return self.spans / (listed - began)

    def figure(self, what: str, rounds: int) -> Figure:
        paired = in_turn(self.spans_a_second, rounds=rounds)
        detail = paired.detail("spans/s", decimals=0)
        detail += f"; listed at most {max(self.lags):.2f} s after the last 200"
        return Figure(what, paired.ratio, 2, "x", detail, is_minimum=True)


@contextmanager
def _installing_on(database_url: str) -> Iterator[None]:
    """Has each installation that is made meanwhile use this PostgreSQL server, or else SQLite."""
    with patch.dict(os.environ, DATABASE_URL=database_url):
        if not database_url:
            del os.environ["DATABASE_URL"]
        yield


def many_exporters(*, on_postgresql: bool, rounds: int = 3) -> Figure:
    bodies = []
    for seed in range(1, EXPORTERS + 1):
        exchanges = lone_exchanges(BATCHES_OF_AN_EXPORTER, seed=seed, words=WORDS)
        bodies.append([encoded(spans) for spans in exchanges])
    count = EXPORTERS * BATCHES_OF_AN_EXPORTER
    timer = IngestTimer(bodies, conversations=count, spans=6 * count)
    database = "PostgreSQL" if on_postgresql else "SQLite"
    what = (
        f"{EXPORTERS} exporters, 6 spans and {len(bodies[0][0]) / 1000:.0f} kB, until listed, on {database}"
    )
    with ExitStack() as stack:
        url = stack.enter_context(private_postgresql()).url if on_postgresql else ""
        stack.enter_context(_installing_on(url))
        return timer.figure(what, rounds)


def small_spans(rounds: int = 5) -> Figure:
    spans = 4 * SMALL_TRACES
    timer = IngestTimer([list(small_traces(SMALL_TRACES, seed=5))], conversations=SMALL_TRACES, spans=spans)
    return timer.figure(f"{spans:,} small spans, until listed", rounds)


def endless_batches(name: str, exchanges: int, *, seed: int, is_one_trace: bool = False) -> Iterator[bytes]:
    """Yields one conversation in batches of the size that an SDK sends. A single trace's root never comes."""
    root = TrafficWriter(-seed).span(None, "service", {}) if is_one_trace else None
    all_exchanges = lone_exchanges(exchanges, seed=seed + 1000, words=5, session=name, root=root)
    for chunk in chunks(all_exchanges, EXCHANGES_IN_A_BATCH):
        yield encoded(list(chain.from_iterable(chunk)))


def largest_file() -> str:
    """Returns nearly 25 MB with the most turns, each a conversation of its own, which makes the most rows."""
    writer = TrafficWriter(7)
    conversations = ([user(writer.text(60)), says(writer.text(110))] for _ in range(MAX_TURNS_IN_A_FILE))
    return "\n".join(json.dumps({"messages": messages}, ensure_ascii=False) for messages in conversations)


def longest_message() -> str:
    question = TrafficWriter(8).text(WORDS_IN_24_MB)
    return json.dumps({"messages": [user(question), says("Too long.")]}, ensure_ascii=False)


def largest_request() -> bytes:
    """Returns about 60 MB with the most spans, each a model call and a trace of its own."""
    writer = TrafficWriter(9)
    spans = []
    for _number in range(MAX_SPANS_IN_A_REQUEST):
        texts = {"input.value": writer.text(220), "output.value": writer.text(220)}
        spans.append(writer.span(None, "chat", {"openinference.span.kind": "LLM", **texts}))
    return encoded(spans)


def lab_runs_beside(site: Installation, lab: str, work: Callable[[], object]) -> list[float]:
    """Returns the seconds of each of the Lab runs that are made while the work is being done."""
    seconds = []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        while not running.done():
            seconds.append(timed_run(site, lab))
            time.sleep(0.1)
        running.result()
    return seconds


def _lab_figure(what: str, seconds: list[float]) -> Figure:
    detail = f"median {sorted(seconds)[len(seconds) // 2]:.2f}, n={len(seconds)}"
    return Figure(f"a Lab run beside {what}, worst", max(seconds), 1, "s", detail)


def lab_beside_heavy_writes(site: Installation, provider_url: str) -> Iterator[Figure]:
    site.add_models(provider_url, "lab-10ms")
    lab = new_lab(site, "lab-10ms")
    timed_run(site, lab)

    def endless_row() -> dict[str, int]:
        return site.get("trajectories/?external_id=endless")["results"][0]

    def grow() -> None:
        export(site, bodies)
        wait_until(lambda: endless_row()["span_count"] == 6 * ENDLESS_EXCHANGES)

    bodies = list(endless_batches("endless", ENDLESS_EXCHANGES, seed=1))
    yield _lab_figure(
        f"one conversation of {6 * ENDLESS_EXCHANGES:,} spans", lab_runs_beside(site, lab, grow)
    )
    delete = partial(site.request, "DELETE", f"trajectories/{endless_row()['id']}/")
    yield _lab_figure("its deletion", lab_runs_beside(site, lab, delete))

    yield from lab_beside_largest_requests(site, lab)


def lab_beside_largest_requests(site: Installation, lab: str) -> Iterator[Figure]:
    def upload(content: str, conversations: int) -> None:
        answer = site.upload("trajectories/import/", "largest.jsonl", content)
        assert len(answer.get("ids", ())) == conversations, answer

    def export_and_list(body: bytes) -> None:
        expected = _listed_count(site) + MAX_SPANS_IN_A_REQUEST
        export(site, [body])
        wait_until(lambda: _listed_count(site) == expected)

    work = partial(upload, largest_file(), MAX_TURNS_IN_A_FILE)
    yield _lab_figure("the largest import of traces", lab_runs_beside(site, lab, work))
    work = partial(upload, longest_message(), 1)
    yield _lab_figure("the import of one 24 MB message", lab_runs_beside(site, lab, work))
    work = partial(export_and_list, largest_request())
    yield _lab_figure("the largest OTLP request", lab_runs_beside(site, lab, work))


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    yield many_exporters(on_postgresql=False)
    yield many_exporters(on_postgresql=True)
    yield small_spans()
    yield from lab_beside_heavy_writes(site, provider_url)
