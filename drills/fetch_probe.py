"""Fetches a live prompt all through a fault or a load, as a production app would, and times each fetch.

publish_probed_prompt(site)
with fetching(site) as fetches:
    ...
yield fetches.promise()
"""

import http.client
import itertools
import multiprocessing
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from urllib.parse import urlsplit

from drills.promises import Promise
from evalplatform.core.percentiles import nearest_rank
from tests.support.installation import Installation
from tests.support.mock_provider import MockProvider

PROMPT = "probed"
PATHS = [f"/api/v1/prompts/{PROMPT}/live/?subject=user-1", f"/api/public/v2/prompts/{PROMPT}"]
INTERVAL_SECONDS = 0.02
CLIENTS = 16
TIMEOUT_SECONDS = 30
LIMIT_MS = 250


@dataclass
class Fetches:
    """These are filled in when the probe stops."""

    milliseconds: list[int] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)

    @property
    def p99_ms(self) -> int:
        return nearest_rank(sorted(self.milliseconds), 0.99) or 0

    @property
    def detail(self) -> str:
        causes = "".join(f", {count} with {cause}" for cause, count in self.failures.most_common())
        return (
            f"{len(self.milliseconds)} fetches, {self.failures.total()} failed{causes}; "
            f"99th percentile {self.p99_ms} ms, worst {max(self.milliseconds, default=0)} ms"
        )

    def promise(self, what: str = "live prompts are served in time") -> Promise:
        is_kept = bool(self.milliseconds) and not self.failures and self.p99_ms < LIMIT_MS
        return Promise(what, is_kept, self.detail)


def publish_probed_prompt(site: Installation) -> None:
    """Publishes the prompt that the probe fetches. Its set has no case, so its model is never called."""
    with MockProvider() as provider:
        site.add_models(provider.url, "probed-model")
    evalset = site.post("evalsets/", {"name": PROMPT})["id"]
    site.post("prompts/", {"name": PROMPT, "text": "Answer.", "model": "probed-model", "evalset": evalset})
    site.post(f"prompts/{PROMPT}/versions/1/preview/")
    site.post(f"prompts/{PROMPT}/versions/1/publish/", {"reason": "The probe needs a live version"})


@contextmanager
def fetching(site: Installation, token: str | None = None) -> Iterator[Fetches]:
    """Fetches 50 times a second, by our route and by Langfuse's in turn, until the block ends.

    The probe is a process of its own, so that the work of its caller is not taken for the server's delay.
    """
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    probe = processes.Process(target=_probe, args=[site.url, token or site.token, theirs], daemon=True)
    probe.start()
    theirs.close()
    fetches = Fetches()
    try:
        ours.recv()
        yield fetches
        ours.send("stop")
        fetches.milliseconds, fetches.failures = ours.recv()
    finally:
        probe.kill()
        probe.join()
        ours.close()


def _probe(url: str, token: str, caller: Connection) -> None:
    """Starts each fetch when it is due, so that a stall counts once for every fetch that it delays."""
    own = threading.local()

    def timed_fetch(path: str, due_at: float) -> tuple[int, str | None]:
        if not hasattr(own, "server"):
            own.server = http.client.HTTPConnection(urlsplit(url).netloc, timeout=TIMEOUT_SECONDS)
        failure = _fetch(own.server, path, token)
        return round(1000 * (time.monotonic() - due_at)), failure

    started = []
    paths = itertools.cycle(PATHS)
    caller.send("started")
    due_at = time.monotonic()
    with ThreadPoolExecutor(CLIENTS) as clients:
        while not caller.poll(max(0, due_at - time.monotonic())):
            started.append(clients.submit(timed_fetch, next(paths), due_at))
            due_at += INTERVAL_SECONDS
    outcomes = [fetch.result() for fetch in started]
    milliseconds = [taken for taken, _failure in outcomes]
    caller.send((milliseconds, Counter(failure for _taken, failure in outcomes if failure)))


def _fetch(server: http.client.HTTPConnection, path: str, token: str) -> str | None:
    """Returns what went wrong, if anything did."""
    try:
        server.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        response = server.getresponse()
        response.read()
    except (OSError, http.client.HTTPException) as error:
        server.close()
        return type(error).__name__
    return None if response.status == 200 else f"HTTP {response.status}"
