"""Holds the database code that Django's ORM does not give us, for SQLite and PostgreSQL alike.

Start with `connections.py`, which covers locks and pools. `schema.py` creates or migrates the tables, and
`bulk_sql.py` has the fast paths.
"""
