"""Clears erased text out of SQLite's files, where it would stay in free space and in the write-ahead log."""

import time
from pathlib import Path
from typing import Any

from django.db import OperationalError, connection, transaction
from django.utils.translation import gettext as _

from evalplatform.core.db.bulk_sql import first_row

# Rebuilding holds the write lock throughout, which up to this size takes a fraction of a second.
LARGEST_REBUILT_BYTES = 32 * 2**20
FILLER_TABLE = "erasure_filler"
FILLER_BYTES = 2 * 2**20
PAUSE_SECONDS = 0.01
CHECKPOINT_WAIT_MS = 50
CHECKPOINT_PAUSE_SECONDS = 0.2
CHECKPOINT_SECONDS = 20


def wipe_files() -> bool:
    """Returns False if a reader, such as a backup, or the caller's own transaction still needs the log."""
    if connection.vendor != "sqlite":
        return True
    if connection.in_atomic_block:
        return False
    if not _rebuild_if_small():
        _overwrite_free_pages()
    return _empty_log()


def old_copies_warning() -> str | None:
    """An upgrade leaves a copy of the database to go back to, which only an admin can decide to give up."""
    if connection.vendor != "sqlite":
        return None
    database = Path(connection.settings_dict["NAME"])
    copies = sorted(database.parent.glob(f"{database.stem}-before-*{database.suffix}"))
    if not copies:
        return None
    warning = _(
        "Nothing is erased from the copy of the database that was made before an upgrade. "
        "Delete it on the server: %(paths)s"
    )
    return warning % {"paths": ", ".join(map(str, copies))}


def _pragma(name: str) -> Any:
    return first_row(f"PRAGMA {name}")[0]


def _execute(sql: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(sql)


def _rebuild_if_small() -> bool:
    if _pragma("page_count") * _pragma("page_size") > LARGEST_REBUILT_BYTES:
        return False
    try:
        _execute("VACUUM")
    except OperationalError:
        # It needs room for a second copy, and overwriting does not.
        return False
    return True


def _overwrite_free_pages() -> None:
    """Fills every free page with zeros, and frees it again.

    `secure_delete` clears a page as it is freed, but an earlier release may have run without it.
    """
    with transaction.atomic():
        _execute(f"CREATE TABLE IF NOT EXISTS {FILLER_TABLE} (zeros BLOB)")
    page_size = _pragma("page_size")
    while free_bytes := _pragma("freelist_count") * page_size:
        size = min(free_bytes, FILLER_BYTES)
        _write_and_pause(f"INSERT INTO {FILLER_TABLE} VALUES (zeroblob({size}))")
    while first_row(f"SELECT 1 FROM {FILLER_TABLE}"):
        _write_and_pause(f"DELETE FROM {FILLER_TABLE} WHERE rowid = (SELECT min(rowid) FROM {FILLER_TABLE})")
    _write_and_pause(f"DROP TABLE IF EXISTS {FILLER_TABLE}")


def _write_and_pause(sql: str) -> None:
    with transaction.atomic():
        _execute(sql)
    time.sleep(PAUSE_SECONDS)


def _empty_log() -> bool:
    """Writers wait while a checkpoint waits for readers, so this tries often and briefly."""
    usual_wait_ms = _pragma("busy_timeout")
    _execute(f"PRAGMA busy_timeout = {CHECKPOINT_WAIT_MS}")
    deadline = time.monotonic() + CHECKPOINT_SECONDS
    try:
        while True:
            # This does the copying without keeping anyone out.
            _pragma("wal_checkpoint(PASSIVE)")
            is_busy = _pragma("wal_checkpoint(TRUNCATE)")
            if not is_busy or time.monotonic() > deadline:
                return not is_busy
            time.sleep(CHECKPOINT_PAUSE_SECONDS)
    finally:
        _execute(f"PRAGMA busy_timeout = {usual_wait_ms}")
