"""Reads and writes rows without model instances, where building those would take most of the time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import attrgetter
from typing import Any, TypeVar

from django.db import connection, connections, models
from django.db.models.expressions import RawSQL

from evalplatform.core.fields import PhraseField

Item = TypeVar("Item")
# This stays below the 999 parameters that an older SQLite takes in one statement.
CHUNK_SIZE = 900
# The database takes the values of these fields as Python holds them.
PLAIN_FIELDS = (
    models.CharField,
    models.TextField,
    models.IntegerField,
    models.BooleanField,
    models.BinaryField,
)


def chunks(items: Iterable[Item], size: int = CHUNK_SIZE) -> Iterator[list[Item]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def plain_values(values: Sequence[Any]) -> RawSQL:
    """Returns a chunk of values for `__in`, which takes them as they are and does not prepare each again."""
    return RawSQL(_parameters(len(values)) or "NULL", values)


def rows_among(rows: "models.QuerySet[Any]", name: str, wanted: Iterable[Any], *names: str) -> Iterator[Any]:
    """Yields the fields `names`, as a tuple, of each row whose field `name` is among `wanted`.

    `wanted` must be as the database takes it. The ORM's own `__in` would prepare each value again.
    """
    for chunk in chunks(wanted):
        matching = rows.filter(**{f"{name}__in": plain_values(chunk)})
        yield from matching.order_by().values_list(*names)


class PreparedRows:
    """Rows whose values are converted already, so that inserting them holds the write lock only briefly."""

    def __init__(
        self, model: type[models.Model], names: Sequence[str], rows: Iterable[Sequence[Any]]
    ) -> None:
        self._model = model
        self._names = names
        self._rows = _prepared(model, names, rows)

    @classmethod
    def of_instances(
        cls, model: type[models.Model], instances: Iterable[models.Model], *, without: Sequence[str] = ()
    ) -> "PreparedRows":
        """Prepares unsaved instances. The columns in `without` are to be given to `insert`."""
        fields = [field for field in model._meta.concrete_fields if not field.primary_key]
        names = [field.attname for field in fields if field.attname not in without]
        return cls(model, names, map(attrgetter(*names), instances))

    def insert(self, **key_columns: Sequence[int]) -> None:
        """A row that is there already is left alone. A keyword adds a column, with a key for each row."""
        if not self._rows:
            return
        names = [*self._names, *key_columns]
        rows = self._rows
        if key_columns:
            rows = [[*row, *keys] for row, *keys in zip(rows, *key_columns.values(), strict=True)]
        # After each statement this thread waits its turn for the interpreter, so one takes many rows.
        rows_at_once = CHUNK_SIZE // len(names)
        grouped_count = len(rows) - len(rows) % rows_at_once
        if grouped_count:
            groups = [list(chain(*group)) for group in chunks(rows[:grouped_count], rows_at_once)]
            _execute_many(self._statement(names, rows_at_once), groups)
        _execute_many(self._statement(names, 1), rows[grouped_count:])

    def _statement(self, names: Sequence[str], row_count: int) -> str:
        columns = ", ".join(f'"{name}"' for name in names)
        values = ", ".join([f"({_parameters(len(names))})"] * row_count)
        return f"INSERT INTO {self._model._meta.db_table} ({columns}) VALUES {values} ON CONFLICT DO NOTHING"


def insert_rows(model: type[models.Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Inserts rows that hold the columns `names`. A row that is there already is left alone."""
    PreparedRows(model, names, rows).insert()


def update_rows(model: type[models.Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Updates the columns `names`. Each row holds their new values, and then its id."""
    changes = ", ".join(f'"{name}" = %s' for name in names)
    statement = f"UPDATE {model._meta.db_table} SET {changes} WHERE id = %s"
    _execute_many(statement, _prepared(model, names, rows))


def update_among(rows: "models.QuerySet[Any]", ids: Iterable[int], **fields: Any) -> None:
    """Gives the same values to each of the rows that has one of these ids."""
    for chunk in chunks(ids):
        rows.filter(pk__in=plain_values(chunk)).update(**fields)


def delete_rows(model: type[models.Model], ids: Iterable[int]) -> None:
    """Deletes rows by key. Nothing cascades, and no protected relation is checked before the commit."""
    statement = f'DELETE FROM {model._meta.db_table} WHERE "{model._meta.pk.column}" IN '
    with connection.cursor() as cursor:
        for chunk in chunks(ids):
            cursor.execute(f"{statement}({_parameters(len(chunk))})", chunk)


def delete_matching(rows: "models.QuerySet[Any]") -> None:
    """Deletes a queryset's rows in one statement. As with `delete_rows`, nothing cascades."""
    ids, values = rows.order_by().values("pk").query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {rows.model._meta.db_table} WHERE id IN ({ids})", values)


def first_row(sql: str, *values: Any) -> Any:
    """Returns a query's first row, or None. The ORM would take ten times as long to build the query."""
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return cursor.fetchone()


def _parameters(count: int) -> str:
    return ", ".join(["%s"] * count)


def _prepared(model: Any, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[list[Any]]:
    """Converts the values that the database does not take as they are, such as times and JSON."""
    # `connection` is a proxy, which would look this thread's connection up again for each value.
    database = connections["default"]
    prepared = [list(row) for row in rows]
    for index, name in enumerate(names):
        field = model._meta.get_field(name)
        is_plain = isinstance(field, PLAIN_FIELDS) and not isinstance(field, PhraseField)
        if is_plain or field.is_relation:
            continue
        # Rows often share one value, such as the time at which they were made.
        last_value = converted = object()
        for row in prepared:
            if row[index] is not last_value:
                last_value = row[index]
                converted = field.get_db_prep_save(last_value, database)
            row[index] = converted
    return prepared


def _execute_many(statement: str, rows: list[list[Any]]) -> None:
    if rows:
        with connection.cursor() as cursor:
            cursor.executemany(statement, rows)
