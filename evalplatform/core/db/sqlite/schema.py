"""Keeps a table's counter of ids through a migration, so that a deleted row's address is never used again."""

from typing import Any

from django.db.backends.sqlite3.schema import DatabaseSchemaEditor


class CounterKeepingSchemaEditor(DatabaseSchemaEditor):
    def _remake_table(self, model: Any, *args: Any, **kwargs: Any) -> None:
        """Django alters a table by copying it, and the copy would count on from its highest id."""
        table = model._meta.db_table
        with self.connection.cursor() as cursor:
            cursor.execute("SELECT seq FROM sqlite_sequence WHERE name = %s", [table])
            counter = cursor.fetchone()
        super()._remake_table(model, *args, **kwargs)  # type: ignore[misc]
        if counter:
            self.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            self.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, counter[0]])
