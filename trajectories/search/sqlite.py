"""Keeps the search index in an SQLite FTS5 table, which holds no copy of the text."""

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
    """Returns a subquery for the content that has these terms in a row, the last one as a prefix."""
    phrase = " ".join(terms)
    return RawSQL(f"SELECT rowid FROM {TABLE} WHERE {TABLE} MATCH %s", [f'"{phrase}"*'])


def purge() -> None:
    """Wipes removed terms, which stay in the index until it is merged."""
    # A negative count starts a merge of the whole index, and a positive one carries it on.
    has_more = _merge(-MERGED_PAGES)
    while has_more:
        has_more = _merge(MERGED_PAGES)


def _merge(pages: int) -> bool:
    """Merges some pages in a transaction of their own, and tells whether there was any work to do."""
    with transaction.atomic(), connection.cursor() as cursor:
        changes_before: int = connection.connection.total_changes
        cursor.execute(f"INSERT INTO {TABLE} ({TABLE}, rank) VALUES ('merge', %s)", [pages])
        changes_after: int = connection.connection.total_changes
    return changes_after - changes_before > 1
