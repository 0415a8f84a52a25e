"""Answers /healthz, which a load balancer asks whether this server can serve."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from evalplatform.core.db.connections import reconnecting
from evalplatform.core.db.faults import is_writable
from evalplatform.core.front.watchdog import PING_PATH, note_answer, web_is_answering
from evalplatform.jobs import lanes
from evalplatform.operations import presence

PATH = "/healthz"
TIMEOUT_SECONDS = 3

# A database that hangs holds up this thread and not the answer. The thread keeps its own connection.
_database_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="health")


@dataclass(frozen=True)
class HealthReport:
    status: str
    database: bool
    database_writable: bool
    web: bool
    """This says whether the web process behind this port answers."""
    workers: dict[str, bool]
    """This says for each lane whether a worker serves it."""
    processes: dict[str, int]


@never_cache
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """Answers 200 while prompts can be served, so that no load balancer or restart takes them away."""
    future = _database_thread.submit(reconnecting, _report)
    try:
        report = future.result(TIMEOUT_SECONDS)
    except (DatabaseError, TimeoutError):
        future.cancel()
        return JsonResponse({"status": "error", "database": False}, status=503)
    return JsonResponse(asdict(report))


def _report() -> HealthReport:
    served = lanes.served_lanes()
    servers = list(presence.running())
    workers = {lane: lane in served for lane in lanes.QUEUED}
    database_writable = is_writable()
    web = web_is_answering()
    if not database_writable:
        status = "read_only"
    elif web and all(workers.values()):
        status = "ok"
    else:
        status = "degraded"
    return HealthReport(
        status=status,
        database=True,
        database_writable=database_writable,
        web=web,
        workers=workers,
        processes={
            "web": sum(server.has_web for server in servers),
            "worker": sum(server.has_workers for server in servers),
        },
    )


def answer_probes(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], Any]:
    """This is the first middleware: a load balancer asks by a bare address, which the others would refuse."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == PATH:
            return healthz(request)
        if request.path == PING_PATH:
            note_answer()
            return HttpResponse(status=204)
        return get_response(request)

    return middleware
