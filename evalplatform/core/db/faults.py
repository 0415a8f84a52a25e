"""Tells a database that cannot be used just now from a wrong query, and remembers that a write has failed."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.utils.translation import gettext as _

from evalplatform.core.db.connections import DATABASE_AWAY
from evalplatform.core.errors import Unavailable
from evalplatform.core.shared_memory import shared_time

# These are the starts of SQLite's names for errors, and of PostgreSQL's codes.
CANNOT_WRITE = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "53100", "58030", "25006")
WRONG_QUERY = ("SQLITE_ERROR", "54")
# The supervisor writes twice in this time, so a fault that lasts is never forgotten.
REMEMBERED_SECONDS = 10
MIN_FREE_BYTES = 2**20

# The supervisor's children inherit this memory, so each knows of a write that failed in any of them.
_unwritable_until = shared_time()


def refusal_for(error: BaseException | None) -> Unavailable | None:
    """Returns the 503 for an error that the database's state caused, or None for any other error."""
    if note_failed_write(error):
        detail = _("The database cannot be written. Its disk may be full. Try again later.")
        return Unavailable(detail, code="database_read_only")
    if isinstance(error, DATABASE_AWAY) and not _code_of(error).startswith(WRONG_QUERY):
        detail = _("The database is busy or is not answering. Try again later.")
        return Unavailable(detail, code="database_unavailable")
    return None


def note_failed_write(error: BaseException | None) -> bool:
    """Returns whether the error says that the database takes no writes. If so, `is_writable` learns of it."""
    if not any(_code_of(cause).startswith(CANNOT_WRITE) for cause in _database_errors_behind(error)):
        return False
    _unwritable_until[0] = time.monotonic() + REMEMBERED_SECONDS
    return True


@contextmanager
def unless_unwritable() -> Iterator[None]:
    """Skips the rest of a block whose write fails on a full disk, so that a server can start on one."""
    try:
        yield
    except DatabaseError as error:
        if not note_failed_write(error):
            raise


def is_writable() -> bool:
    """Answers without writing. A trial would wait for the lock, and may fit where real data does not."""
    if time.monotonic() < _unwritable_until[0]:
        return False
    return connection.vendor != "sqlite" or shutil.disk_usage(settings.DATA_DIR).free >= MIN_FREE_BYTES


def _database_errors_behind(error: BaseException | None) -> Iterator[BaseException]:
    """A full disk ends SQLite's transaction, so the clean-up after it fails with errors of its own."""
    while error is not None:
        if isinstance(error, DatabaseError):
            yield error
        error = error.__context__


def _code_of(error: BaseException) -> str:
    """Django's error wraps the driver's, which has the code."""
    cause = error.__cause__
    return getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
