"""Logs each request, and writes behind it: the counts that all processes share, and its token's use."""

import logging
import threading
import time
from collections import Counter
from functools import cache
from typing import Any, NamedTuple

from django.db import Error as DatabaseError
from django.db import connection, transaction

from evalplatform.core.accounts.tokens import save_last_uses
from evalplatform.core.db.faults import note_failed_write
from evalplatform.core.front.watchdog import PING_PATH
from evalplatform.operations.models import RequestCount

logger = logging.getLogger("evalplatform.requests")

SAVE_SECONDS = 5
BOUNDS_MS = (5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000)
# The start of a path decides its area. The areas are few, so that no client can add series at will.
AREAS = {
    "traces": ("/v1/", "/api/public/otel/"),
    "api": ("/api/",),
    "static": ("/static/",),
    "monitoring": ("/healthz", "/metrics"),
}
# These come all day, and would bury the rest.
LOGGED_ONLY_TO_DEBUG = ("static", "monitoring")


class RequestBucket(NamedTuple):
    """This is the key of a `RequestCount`."""

    area: str
    status: int
    within_ms: int


class RequestCounter:
    """Counts this process's requests in memory, until `save` adds them to the database's counts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[RequestBucket] = Counter()
        self._microseconds: Counter[RequestBucket] = Counter()

    def add(self, area: str, status: int, seconds: float) -> None:
        bucket = RequestBucket(area, status, _upper_bound_ms(seconds))
        with self._lock:
            self._counts[bucket] += 1
            self._microseconds[bucket] += max(0, round(seconds * 1e6))

    def save(self) -> None:
        """If the database fails, the counts wait for the next time."""
        with self._lock:
            counts = self._counts.copy()
            microseconds = self._microseconds.copy()
        if not counts:
            return
        # The rows are in order, so that two processes cannot deadlock.
        rows = [(*bucket, counts[bucket], microseconds[bucket]) for bucket in sorted(counts)]
        table = RequestCount._meta.db_table
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {table} (area, status, within_ms, count, microseconds)"
                " VALUES (%s, %s, %s, %s, %s) ON CONFLICT (area, status, within_ms) DO UPDATE SET"
                f" count = {table}.count + excluded.count,"
                f" microseconds = {table}.microseconds + excluded.microseconds",
                rows,
            )
        with self._lock:
            self._counts -= counts
            self._microseconds -= microseconds


def _upper_bound_ms(seconds: float) -> int:
    """Returns the lowest bound that holds this duration, or zero if it is above them all."""
    for bound in BOUNDS_MS:
        if seconds * 1000 <= bound:
            return bound
    return 0


def area_of(path: str) -> str:
    for area, prefixes in AREAS.items():
        if path.startswith(prefixes):
            return area
    return "pages"


def observe(protocol: str, action: str, details: dict[str, Any]) -> None:
    """The front and Daphne call this on their event loops, each for the requests that it answers."""
    counter = _process_counter()
    if protocol != "http" or action != "complete":
        return
    path = details["path"].partition("?")[0]
    status = details["status"]
    seconds = details["time_taken"]
    if path == PING_PATH:
        return
    area = area_of(path)
    counter.add(area, status, seconds)

    level = logging.DEBUG if area in LOGGED_ONLY_TO_DEBUG else logging.INFO
    host_and_port = details["client"] or ""
    fields = {
        "method": details["method"],
        "path": path,
        "status": status,
        "duration_ms": round(seconds * 1000),
        "peer": host_and_port.rpartition(":")[0],
    }
    logger.log(level, "%(method)s %(path)s %(status)d %(duration_ms)d ms", fields, extra=fields)


@cache
def _process_counter() -> RequestCounter:
    """Returns this process's counter. The first call starts the thread that saves it."""
    counter = RequestCounter()
    threading.Thread(target=_keep_saving, args=[counter], name="request counts", daemon=True).start()
    return counter


def _keep_saving(counter: RequestCounter) -> None:
    while True:
        time.sleep(SAVE_SECONDS)
        try:
            counter.save()
            save_last_uses()
        except DatabaseError as error:
            note_failed_write(error)
            logger.warning("The counts of requests and the uses of tokens cannot be saved yet: %s", error)
        finally:
            connection.close()
