"""Takes locks on the database, and sets its connections up for each kind of process."""

import fcntl
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

# PostgreSQL names an advisory lock by a number. Any will do that no other lock uses.
MIGRATION_LOCK = 0x6576616C
# These errors mean that the database cannot be used just now, and not that a query is wrong.
DATABASE_AWAY = (OperationalError, InterfaceError)
POOL_SIZE = 20
POOL_CHECK_SECONDS = 1

Found = TypeVar("Found")

start_checks: list[Callable[[], None]] = []
"""A command runs these once the database is migrated. Each may refuse to let it start."""


@contextmanager
def schema_lock() -> Iterator[None]:
    """Keeps other processes from migrating: by a file on this machine, and by PostgreSQL on others."""
    with (settings.DATA_DIR / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _on_postgresql("SELECT pg_advisory_lock(%s)", MIGRATION_LOCK)
        try:
            yield
        finally:
            # A connection that broke has given up the lock, and its first error is the one to report.
            with suppress(*DATABASE_AWAY):
                _on_postgresql("SELECT pg_advisory_unlock(%s)", MIGRATION_LOCK)


def lock_until_commit(lock: int) -> None:
    """Takes a lock for a transaction that has no row to lock. SQLite has only one writer as it is."""
    _on_postgresql("SELECT pg_advisory_xact_lock(%s)", lock)


def _on_postgresql(statement: str, lock: int) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(statement, [lock])


def describe_database() -> str:
    """Names the database for a message, and so leaves the password out."""
    options = connection.settings_dict
    if connection.vendor == "sqlite":
        return str(options["NAME"])
    address = options["HOST"]
    if options["PORT"]:
        address += f":{options['PORT']}"
    return f"postgresql://{address}/{options['NAME']}"


def keep_connections() -> None:
    """Keeps connections open in a process with lasting threads, where connecting costs more than a query."""
    connection.close()
    connection.settings_dict["CONN_MAX_AGE"] = None
    # After each statement the database thread waits this long for a busy event loop to yield the
    # interpreter. At Python's default of 5 ms it would hold the write lock many times longer.
    sys.setswitchinterval(0.0002)


def reconnecting(read: Callable[[], Found]) -> Found:
    """Reads on a thread that keeps its connection. If the database has restarted, it connects anew once."""
    try:
        return read()
    except DATABASE_AWAY:
        connection.close()
    try:
        return read()
    except DATABASE_AWAY:
        connection.close()
        raise


def pool_connections() -> None:
    """Pools connections in the web process, where each request has a new thread. Never fork after this."""
    if connection.vendor == "postgresql":
        connection.settings_dict["CONN_HEALTH_CHECKS"] = True
        # Waits between tries to reconnect double, and would grow as long as the outage.
        connection.settings_dict["OPTIONS"]["pool"] = {
            "min_size": 2,
            "max_size": POOL_SIZE,
            "reconnect_timeout": 2,
        }
        pool = connection.pool  # type: ignore[attr-defined]
        threading.Thread(target=_keep_checking, args=[pool], daemon=True).start()
    else:
        connection.settings_dict["IDLE_CONNECTIONS"] = POOL_SIZE


def _keep_checking(pool: Any) -> None:
    """Drops dead connections. After a restart of the database, a request would sleep longer at each one."""
    pool.open()
    while True:
        time.sleep(POOL_CHECK_SECONDS)
        pool.check()


def release_connection() -> None:
    """Call this before a request waits on a model, so that slow calls cannot empty the pool."""
    if not connection.in_atomic_block:
        connection.close()
