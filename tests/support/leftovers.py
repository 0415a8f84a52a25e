"""Searches the whole database for a text, in every form in which it could be stored."""

import json
import subprocess
import zlib
from contextlib import suppress
from pathlib import Path

from django.db import connection


def _forms(text):
    """JSON may escape Chinese, and JSON within JSON escapes the escapes."""
    escaped = json.dumps(text)[1:-1]
    return {form.lower().encode() for form in (text, escaped, json.dumps(escaped)[1:-1])}


def _contents(value):
    if not isinstance(value, bytes | memoryview):
        yield str(value).encode(errors="replace")
        return
    data = bytes(value)
    yield data
    # Compressed content may have a header of ours, and may lack zlib's.
    for start in range(3):
        for window in (zlib.MAX_WBITS, -zlib.MAX_WBITS):
            with suppress(zlib.error):
                yield zlib.decompress(data[start:], window)


def columns_holding(*texts):
    """Returns each "table.column" in which any of the texts is found, whatever its case."""
    forms = set().union(*map(_forms, texts))
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names(cursor):
            if connection.vendor == "sqlite" and table == "trajectories_search":
                # It cannot be read as a table. Its terms are in the tables behind it, which are.
                continue
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            names = [column[0] for column in cursor.description]
            for row in cursor.fetchall():
                for name, value in zip(names, row, strict=True):
                    if any(form in content.lower() for content in _contents(value) for form in forms):
                        found.add(f"{table}.{name}")
    return found


def files_holding(*texts):
    """Returns the names of SQLite's files in whose raw bytes any of the texts is found."""
    if connection.vendor != "sqlite":
        return set()
    forms = set().union(*map(_forms, texts))
    database = Path(connection.settings_dict["NAME"])
    found = set()
    for path in (database, database.with_name(f"{database.name}-wal")):
        # Closing a file drops this process's locks on it, so another process reads it.
        content = subprocess.run(["cat", path], capture_output=True, check=False).stdout.lower()
        if any(form in content for form in forms):
            found.add(path.name)
    return found
