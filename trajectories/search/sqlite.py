from django.db import connection, transaction
from django.db.models.expressions import RawSQL

TABLE = "trajectories_search"
MERGED_PAGES = 500


def add(entries: list[tuple[int, str]]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {TABLE} (rowid, terms) VALUES (%s, %s)", entries)


def remove(entries: list[tuple[int, str]]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {TABLE} ({TABLE}, rowid, terms) VALUES ('delete', %s, %s)", entries)


def matching(terms: list[str]) -> RawSQL:
    return RawSQL(f"SELECT rowid FROM {TABLE} WHERE {TABLE} MATCH %s", [f'"{" ".join(terms)}"*'])


def purge() -> None:
    """Removed terms stay in the index's pages until these are merged, and in the log until a checkpoint."""
    pages, has_more = -MERGED_PAGES, True
    with connection.cursor() as cursor:
        while has_more:
            with transaction.atomic():
                before = connection.connection.total_changes
                cursor.execute(f"INSERT INTO {TABLE} ({TABLE}, rank) VALUES ('merge', %s)", [pages])
                pages, has_more = MERGED_PAGES, connection.connection.total_changes - before > 1
        if not connection.in_atomic_block:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
