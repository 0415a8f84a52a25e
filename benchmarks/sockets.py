"""Measures how soon, and how completely, a run's events reach many sockets at once."""

import asyncio
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import aiohttp
import psutil

from benchmarks.eval_sets import PROMPT, new_set
from benchmarks.measuring import Figure
from evalplatform.core.percentiles import nearest_rank
from tests.support.installation import Installation

SOCKETS = 200
CASES = 1200
AT_ONCE = 40
MODEL = "watched-1000ms"
PRINT_EVENT_TIMES = """
import json
from evalplatform.jobs.models import Event
print(json.dumps([(event.seq, event.at.timestamp()) for event in Event.objects.filter(stream="runs.%d")]))
"""


@dataclass(frozen=True)
class Arrival:
    seq: int
    at: float


@dataclass
class Watcher:
    socket: aiohttp.ClientWebSocketResponse
    arrivals: list[Arrival] = field(default_factory=list)
    """The first is the snapshot."""

    async def watch(self, run: int) -> None:
        await self.socket.send_str(f"SUBSCRIBE\nid:1\ndestination:/topic/runs.{run}\n\n\0")
        async for frame in self.socket:
            if frame.data.startswith("MESSAGE"):
                _headers, _gap, body = frame.data.partition("\n\n")
                message = json.loads(body.rstrip("\0"))
                self.arrivals.append(Arrival(seq=message["seq"], at=time.time()))
                if message["status"] == "done":
                    return


@dataclass(frozen=True)
class WatchedRun:
    id: int
    subscribed_at: float
    watchers: list[Watcher]


async def connected(session: aiohttp.ClientSession, site: Installation) -> Watcher:
    socket = await session.ws_connect(f"{site.url}/ws/")
    await socket.send_str(f"CONNECT\naccept-version:1.2\npasscode:{site.token}\n\n\0")
    assert (await socket.receive_str()).startswith("CONNECTED")
    return Watcher(socket)


async def watch_a_run(site: Installation, evalset: str) -> WatchedRun:
    """All the sockets subscribe at once while the run is going, as pages do after a restart."""
    async with (
        asyncio.timeout(300),
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session,
    ):
        watchers = [await connected(session, site) for _ in range(SOCKETS)]
        run = site.post(f"{evalset}runs/", {"model": MODEL, "system_prompt": PROMPT})["id"]
        await asyncio.sleep(2)
        subscribed_at = time.time()
        await asyncio.gather(*(watcher.watch(run) for watcher in watchers))
    return WatchedRun(id=run, subscribed_at=subscribed_at, watchers=watchers)


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def delay(run: WatchedRun, written_at: dict[int, float], web_cpu_seconds: float) -> Figure:
    delays = []
    for watcher in run.watchers:
        for arrival in watcher.arrivals[1:]:
            delays.append(round(1000 * (arrival.at - written_at[arrival.seq])))
    delays.sort()
    detail = (
        f"median {nearest_rank(delays, 0.5)}, 99th percentile {nearest_rank(delays, 0.99)}, "
        f"n={len(delays)}; the web process used {web_cpu_seconds:.1f} s of CPU"
    )
    return Figure(f"an event to each of {SOCKETS} sockets, the slowest", delays[-1], 1000, "ms", detail)


def completeness(run: WatchedRun, written_at: dict[int, float]) -> Figure:
    last_seq = max(written_at)
    faulty_count = 0
    for watcher in run.watchers:
        seqs = [arrival.seq for arrival in watcher.arrivals]
        if not seqs or seqs != list(range(seqs[0], last_seq + 1)):
            faulty_count += 1
    last_snapshot_at = max(watcher.arrivals[0].at for watcher in run.watchers)
    snapshot_seconds = last_snapshot_at - run.subscribed_at
    detail = f"{len(written_at)} events; the last snapshot came after {snapshot_seconds:.1f} s"
    what = "sockets that missed an event, or got one twice or out of order"
    return Figure(what, faulty_count, 1, "", detail)


def measure(site: Installation, provider_url: str) -> Iterator[Figure]:
    site.add_models(provider_url, MODEL, max_concurrency=AT_ONCE)
    evalset = new_set(site, CASES)
    web = site.server.child("web")
    cpu_before = cpu_seconds(web)
    run = asyncio.run(watch_a_run(site, evalset))
    web_cpu_seconds = cpu_seconds(web) - cpu_before

    printed = site.run("shell", "--no-imports", "-c", PRINT_EVENT_TIMES % run.id).stdout
    written_at = dict(json.loads(printed))
    assert site.get(f"runs/{run.id}/")["passed"] == CASES
    yield delay(run, written_at, web_cpu_seconds)
    yield completeness(run, written_at)
