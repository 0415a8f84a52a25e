"""Describes an installation's database from the database's own catalogue, so that two can be compared.

It leaves out two things that follow a table's history and that nothing depends on: the order of the columns,
and the names that Django or PostgreSQL make up for indexes and constraints.
"""

import re
import sqlite3
from collections import Counter
from contextlib import closing

import psycopg

NAMED_BY_DJANGO = re.compile(r"\w+_[0-9a-f]{8}(?:_fk_?\w*|_uniq|_like|_check|_pk)?\b")
NAMED_BY_POSTGRESQL = re.compile(r"\w+_(?:pkey|key|check|not_null)\d*(?= (?:ON|PRIMARY|UNIQUE|CHECK|NOT) )")
POSTGRESQL_DEFINITIONS = """
    SELECT table_name::text, concat_ws(
        ' ', column_name, udt_name, character_maximum_length, numeric_precision, numeric_scale, is_nullable,
        column_default, collation_name, is_identity, generation_expression
    ) FROM information_schema.columns WHERE table_schema = 'public'
    UNION ALL SELECT tablename, indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT conrelid::regclass::text, conname || ' ' || pg_get_constraintdef(oid)
        FROM pg_constraint WHERE connamespace = 'public'::regnamespace
    UNION ALL SELECT tgrelid::regclass::text, pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT relname, concat_ws(' ', relkind, relpersistence, reloptions)
        FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v', 'm', 'p')
    UNION ALL SELECT 'pg_extension', extname FROM pg_extension
"""
# These columns differ between any two databases, or number their rows in the order of making.
UNSTABLE_COLUMNS = {"id", "content_type_id", "applied", "created_at"}


def connect(installation):
    if url := installation.environment.get("DATABASE_URL"):
        return closing(psycopg.connect(url, autocommit=True))
    return closing(sqlite3.connect(installation.home / "evalplatform.sqlite3", isolation_level=None))


def definitions(database):
    """Counts each column, index, constraint and trigger, as a pair of its table and its definition."""
    if isinstance(database, sqlite3.Connection):
        found = _sqlite_definitions(database)
    else:
        found = _postgresql_definitions(database)
    return Counter((table, NAMED_BY_DJANGO.sub("NAME", text)) for table, text in found)


def table_names(database):
    if isinstance(database, sqlite3.Connection):
        # A virtual table has no page of its own. Its rows are in ordinary tables beside it.
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage AND name NOT LIKE 'sqlite%'"
    else:
        query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    return [name for (name,) in database.execute(query).fetchall()]


def rows(database):
    """Counts each row of every table, as a pair of its table and its values."""
    found = Counter()
    for table in table_names(database):
        cursor = database.execute(f'SELECT * FROM "{table}"')
        columns = [column[0] for column in cursor.description]
        for row in cursor.fetchall():
            values = [pair for pair in zip(columns, row, strict=True) if pair[0] not in UNSTABLE_COLUMNS]
            found[table, repr(sorted(values))] += 1
    return found


def _postgresql_definitions(database):
    for table, text in database.execute(POSTGRESQL_DEFINITIONS):
        # Django's own model and migration differ on the width of this id. We never write to the table.
        if not (table == "auth_group_permissions" and text.startswith("id int")):
            yield table, NAMED_BY_POSTGRESQL.sub("NAME", text)


def _sqlite_definitions(database):
    for table, statement in database.execute("SELECT tbl_name, sql FROM sqlite_master WHERE sql NOT NULL"):
        if statement.startswith("CREATE TABLE"):
            for clause in _clauses(statement):
                yield table, clause
        else:
            yield table, statement


def _clauses(create_table):
    """Cuts the statement at the commas between its columns and constraints."""
    clauses = [""]
    depth = 0
    for character in create_table.partition("(")[2]:
        depth += {"(": 1, ")": -1}.get(character, 0)
        if depth < 0 or (character == "," and depth == 0):
            depth = 0
            clauses.append("")
        else:
            clauses[-1] += character
    return [clause.strip() for clause in clauses]
