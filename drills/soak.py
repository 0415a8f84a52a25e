"""Keeps up a mixed load, from every kind of writer at once."""

import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import Any

import websocket

from drills import sites
from drills.background import repeating
from drills.exporter import Exporter
from drills.page import RunPage, admins_browser
from drills.postgresql import private_postgresql
from drills.promises import Promise
from drills.provider import RecordingProvider
from tests.support.installation import Installation, Process
from tests.support.mock_provider import verdict

CASES = 100
AT_ONCE = 4
SAMPLE_SECONDS = 2
# This holds for any one process. SQLite's page caches, 2 MB for each connection, fill as the database grows.
MOST_GROWTH_MB = 10
LOCK_ERROR = re.compile(r"database (table )?is locked|SQLITE_BUSY|deadlock detected")
LISTS = ["trajectories/", "trajectories/?q=order", "sessions/", "usage/", "usage/report/", "evalsets/"]


class SimulatedUsers:
    """Each step, from `runs` on, is one person's round, and raises if it does not end well."""

    def __init__(self, site: Installation) -> None:
        self._site = site
        self._evalset = sites.new_set(site, "Question", CASES)
        lab = site.post("labs/", {"name": "Soak", "model": sites.MODEL, "user_prompt": "Lab?"})
        self._lab_path = f"labs/{lab['id']}/runs/"
        self.run = sites.start_run(site, self._evalset, concurrency=AT_ONCE)
        self.rounds: Counter[str] = Counter()
        self.failures: list[str] = []

    def counted(self, step: Callable[[], None]) -> Callable[[], None]:
        """Returns the step in a form that counts its rounds and notes its failures."""

        def counted_step() -> None:
            try:
                step()
                self.rounds[step.__name__] += 1
            except Exception as error:
                self.failures.append(f"{step.__name__}: {error!r}"[:200])

        return counted_step

    def all_ends_well(self, *, step_count: int) -> Promise:
        counts = []
        for step_name, count in self.rounds.items():
            counts.append(f"{count} {step_name.replace('_', ' ')}")
        parts = [", ".join(counts), f"{len(self.failures)} failed", *self.failures[:3]]
        has_run_every_step = len(self.rounds) == step_count
        return Promise("all work ends well", has_run_every_step and not self.failures, "; ".join(parts))

    def runs(self) -> None:
        assert sites.within(120, lambda: sites.has_ended(self._site, self.run)), "a run did not end"
        ended = self.run
        self.run = sites.start_run(self._site, self._evalset, concurrency=AT_ONCE)
        assert sites.run_now(self._site, ended)["passed"] == CASES

    def comparisons(self) -> None:
        fields = {"question": "Which?", "models": [sites.MODEL, "claude-drill"], "judges": ["gemini-judge"]}
        pk = self._site.post("sessions/", fields)["id"]
        assert self._follow(f"sessions.{pk}")["status"] == "done"

    def _follow(self, stream: str) -> dict[str, Any]:
        """Follows a comparison to its end, on a new socket each time, as a page would."""
        address = self._site.url.replace("http", "ws") + "/ws/"
        with closing(websocket.create_connection(address, timeout=60, http_no_proxy=["*"])) as socket:
            socket.send(f"CONNECT\naccept-version:1.2\npasscode:{self._site.token}\n\n\0")
            socket.send(f"SUBSCRIBE\nid:1\ndestination:/topic/{stream}\n\n\0")
            socket.recv()
            state: dict[str, Any] = {}
            while state.get("status") not in ("done", "error"):
                _headers, _gap, body = str(socket.recv()).partition("\n\n")
                state |= json.loads(body.rstrip("\0"))
        return state

    def lab_runs(self) -> None:
        lab_run = self._site.post(self._lab_path, {})
        assert not lab_run["error"]

    def readings(self) -> None:
        for path in [*LISTS, f"runs/{self.run['id']}/board/"]:
            self._site.get(path)


def drill(folder: Path, *, seconds: float, on_postgresql: bool) -> Iterator[Promise]:
    with ExitStack() as stack:
        database = stack.enter_context(private_postgresql()) if on_postgresql else None
        provider = stack.enter_context(RecordingProvider())
        provider.script("gemini-judge", verdict(4))
        site = stack.enter_context(
            sites.installation(folder / "home", database, sessions_per_minute=1000, lab_runs_per_minute=1000)
        )
        site.token = site.new_token("admin", "admin")
        server = site.serve()
        site.add_models(provider.url, sites.MODEL, "claude-drill", "gemini-judge")
        site.post("budgets/", {"period": "month", "limit": "100000"})
        page = RunPage(site, stack.enter_context(admins_browser(site)))
        users = SimulatedUsers(site)
        exporter = Exporter(site)
        samples: dict[int, list[float]] = defaultdict(list)
        pauses = {users.runs: 0, users.comparisons: 2, users.lab_runs: 2, users.readings: 3}
        with ExitStack() as load:
            for step, pause in pauses.items():
                load.enter_context(repeating(users.counted(step), pause=pause))
            load.enter_context(repeating(exporter.send, pause=0.25))
            load.enter_context(repeating(lambda: _sample(server, samples), pause=SAMPLE_SECONDS))
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                seconds_left = deadline - time.monotonic()
                watched = users.run
                page.watch(watched)
                time.sleep(min(max(seconds_left, 0), 30))
        exporter.finish()
        sites.within(60, lambda: sites.has_ended(site, watched))

        yield users.all_ends_well(step_count=len(pauses))
        yield from _memory(samples)
        yield _log_is_clean(site)
        yield exporter.loses_nothing()
        yield page.catches_up(sites.run_now(site, watched))


def _log_is_clean(site: Installation) -> Promise:
    log = sites.logs(site)
    locks = len(LOCK_ERROR.findall(log))
    tracebacks = log.count("Traceback")
    detail = f"{locks} lock errors and {tracebacks} tracebacks in the log"
    return Promise("the database reports no lock error", locks == 0 and tracebacks == 0, detail)


def _sample(server: Process, samples: dict[int, list[float]]) -> None:
    """Notes each process's resident size, which, unlike the proportional one, other programs do not move."""
    for process in server.family():
        samples[process.pid].append(process.memory_info().rss / 1e6)


def _memory(samples: dict[int, list[float]]) -> Iterator[Promise]:
    sample_count = max(len(sizes) for sizes in samples.values())
    lasting = [sizes for sizes in samples.values() if len(sizes) == sample_count]
    yield Promise("no process is restarted", len(lasting) == len(samples), f"{len(samples)} processes")

    worst = max((_median_of_each_fifth(sizes) for sizes in lasting), key=_late_growth)
    sizes_text = ", ".join(f"{size:.0f}" for size in worst)
    detail = f"the process that grew most, in each fifth: {sizes_text} MB"
    yield Promise("memory stays flat", _late_growth(worst) < MOST_GROWTH_MB, detail)


def _median_of_each_fifth(sizes: list[float]) -> list[float]:
    medians = []
    for fifth in range(5):
        start = len(sizes) * fifth // 5
        end = len(sizes) * (fifth + 1) // 5
        medians.append(median(sizes[start:end]))
    return medians


def _late_growth(fifths: list[float]) -> float:
    """The first two fifths do not count, since late imports and caches fill up in them."""
    return fifths[4] - fifths[2]
