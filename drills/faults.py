"""The faults of the drills. Each returns once it is over, and signals only the drill's own processes."""

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import psutil

from drills.postgresql import PostgreSQL
from drills.provider import RecordingProvider
from tests.support.installation import Installation, Process, is_gone
from tests.support.mock_provider import Responds, Says, hangs
from tests.support.waiting import eventually

OUTAGE_SECONDS = 5
PROVIDER_TIMEOUT_SECONDS = 10


@dataclass
class Deployment:
    """It holds the running parts that a fault can strike."""

    site: Installation
    server: Process
    provider: RecordingProvider
    """It answers the eval run."""
    slow_provider: RecordingProvider
    """It answers the comparison."""
    database: PostgreSQL | None


@dataclass(frozen=True)
class Fault:
    strike: Callable[[Deployment], None]
    prepare: Callable[[Deployment], None] = lambda deployment: None
    needs_postgresql: bool = False
    repeats_no_call: bool = False
    """The fault does not touch the workers, so no call at all may be repeated."""
    error: str | None = None
    """A case may end with an error that matches this, if the fault outlasts its retries."""


def callers(server: Process, provider: RecordingProvider) -> list[psutil.Process]:
    """Returns those of the server's processes that are connected to the provider."""
    port = urlsplit(provider.url).port
    found = []
    for process in server.family():
        with suppress(psutil.NoSuchProcess):
            connections = process.net_connections("tcp")
            if any(connection.raddr and connection.raddr.port == port for connection in connections):
                found.append(process)
    return found


def _kill(victims: list[psutil.Process], *, dying_too: Sequence[psutil.Process] = ()) -> None:
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    doomed = [*victims, *dying_too]
    eventually(lambda: all(is_gone(process) for process in doomed))


def _busy_workers(deployment: Deployment) -> list[psutil.Process]:
    """Returns the one worker of each cluster that is making calls."""
    (bulk,) = callers(deployment.server, deployment.provider)
    (interactive,) = callers(deployment.server, deployment.slow_provider)
    return [bulk, interactive]


def kill_worker(deployment: Deployment) -> None:
    _kill(_busy_workers(deployment))


def kill_cluster_parent(deployment: Deployment) -> None:
    parents = [worker.parent() for worker in _busy_workers(deployment)]
    supervisor = deployment.server.family()[0]
    assert set(parents) < set(supervisor.children())
    children = []
    for parent in parents:
        children += parent.children()
    _kill(parents, dying_too=children)


def kill_web(deployment: Deployment) -> None:
    _kill([deployment.server.child("web")])


def kill_front(deployment: Deployment) -> None:
    _kill([deployment.server.child("front")])


def kill_everything(deployment: Deployment) -> None:
    """Kills every process, and then starts the server again as a service manager would."""
    _kill(deployment.server.family())
    deployment.server = deployment.site.serve()


def fill_the_pool(deployment: Deployment) -> None:
    """Fills the web process's pool as a busy hour does, so that a restart leaves it dead connections."""
    with ThreadPoolExecutor(20) as clients:
        list(clients.map(deployment.site.get, ["usage/summary/"] * 100))


def restart_postgresql(deployment: Deployment) -> None:
    assert deployment.database
    deployment.database.stop()
    time.sleep(OUTAGE_SECONDS)
    deployment.database.start()


def _provider_fault(*replies: Any) -> Callable[[Deployment], None]:
    """Returns a fault during which the provider gives these replies in turn."""

    def strike(deployment: Deployment) -> None:
        turns = itertools.cycle(replies)
        deployment.provider.faulty_reply = lambda request, body: next(turns)(request, body)
        time.sleep(OUTAGE_SECONDS)
        deployment.provider.faulty_reply = None

    return strike


FAULTS = {
    "worker": Fault(kill_worker),
    "cluster": Fault(kill_cluster_parent),
    "web": Fault(kill_web, repeats_no_call=True),
    "front": Fault(kill_front, repeats_no_call=True),
    "everything": Fault(kill_everything),
    "postgresql": Fault(restart_postgresql, prepare=fill_the_pool, needs_postgresql=True),
    "provider-errors": Fault(
        _provider_fault(
            Responds(429, {"error": {"message": "Slow down."}}, {"Retry-After": "1"}),
            Responds(500, {"error": {"message": "Broken."}}),
            Responds(500, {"error": {"message": "Broken."}}),
        ),
        error=r"HTTP (429|500)",
    ),
    "provider-hangs": Fault(_provider_fault(hangs, Says(["Reply, cut"], gate=threading.Event()))),
}
