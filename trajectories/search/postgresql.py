from django.db import connection
from django.db.models.expressions import RawSQL

TABLE = "trajectories_search"
# A tsvector keeps 256 places of a term, so a long text has many rows. They overlap by the longest query.
STRIDE, OVERLAP = 800, 200


def add(entries: list[tuple[int, str]]) -> None:
    rows = []
    for content_id, entry in entries:
        terms = entry.split(" ")
        for start in range(0, max(len(terms) - OVERLAP, 1), STRIDE):
            placed = enumerate(terms[start : start + STRIDE + OVERLAP], start=1)
            rows.append((content_id, " ".join(f"'{term}':{place}" for place, term in placed)))
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {TABLE} (content_id, terms) VALUES (%s, %s::tsvector)", rows)


def remove(entries: list[tuple[int, str]]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {TABLE} WHERE content_id = ANY(%s)", [[pk for pk, _ in entries]])


def matching(terms: list[str]) -> RawSQL:
    phrase = " <-> ".join(f"'{term}'" for term in terms) + ":*"
    return RawSQL(f"SELECT content_id FROM {TABLE} WHERE terms @@ %s::tsquery", [phrase])


def purge() -> None:
    """Left to autovacuum."""
