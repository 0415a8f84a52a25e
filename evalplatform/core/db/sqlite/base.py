"""Adapts Django's SQLite backend to many threads and processes at once.

The settings do all that they can: WAL, the timeout, and `BEGIN IMMEDIATE`. No option reuses a connection
across threads or changes how often SQLite retries for a lock, so this module does those two things.
"""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base, features

from evalplatform.core.db.sqlite.schema import CounterKeepingSchemaEditor

RETRY_SECONDS = 0.001

_idle: deque[sqlite3.Connection] = deque()
# One thread of a process polls for the write lock, and the others sleep here.
_polling_lock = threading.Lock()


class DatabaseFeatures(features.DatabaseFeatures):
    # Storing spans needs `RETURNING`. Django refuses an older SQLite when it first connects.
    minimum_database_version = (3, 35)


class DatabaseWrapper(base.DatabaseWrapper):
    features_class = DatabaseFeatures
    SchemaEditorClass = CounterKeepingSchemaEditor

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        with suppress(IndexError):
            return _idle.pop()
        return super().get_new_connection(conn_params)

    def close(self) -> None:
        """Keeps the connection for the next request, whose queries would cost less than opening another."""
        if self._can_be_reused():
            self.validate_thread_sharing()
            _idle.append(self.connection)
            self.connection = None
        super().close()

    def _can_be_reused(self) -> bool:
        if self.connection is None or self.in_atomic_block:
            return False
        has_room = len(_idle) < self.settings_dict.get("IDLE_CONNECTIONS", 0)
        return has_room and not self.connection.in_transaction

    def set_autocommit(
        self, autocommit: bool, force_begin_transaction_with_broken_autocommit: bool = False
    ) -> None:
        """`atomic` begins a transaction by calling this with the second argument set."""
        if force_begin_transaction_with_broken_autocommit and not autocommit:
            self._begin_by_polling()
        else:
            super().set_autocommit(autocommit)

    def _begin_by_polling(self) -> None:
        """SQLite's own waits grow to 100 ms, and would sleep through every gap that a busy worker leaves."""
        self.ensure_connection()
        timeout = self.settings_dict["OPTIONS"]["timeout"]
        deadline = time.monotonic() + timeout
        with _polling_lock, self._without_sqlites_waiting(timeout):
            while True:
                try:
                    super().set_autocommit(False, force_begin_transaction_with_broken_autocommit=True)
                    return
                except OperationalError as error:
                    if not _is_busy(error) or time.monotonic() > deadline:
                        raise
                time.sleep(RETRY_SECONDS)

    @contextmanager
    def _without_sqlites_waiting(self, usual_seconds: int) -> Iterator[None]:
        with self.wrap_database_errors:
            self.connection.execute("PRAGMA busy_timeout = 0")
            try:
                yield
            finally:
                self.connection.execute(f"PRAGMA busy_timeout = {usual_seconds * 1000}")


def _is_busy(error: OperationalError) -> bool:
    """Says whether another connection holds the lock. Django's error wraps the one from sqlite3."""
    name = getattr(error.__cause__, "sqlite_errorname", "")
    return name.startswith("SQLITE_BUSY")
