"""Brings the database to this release's schema, at a cost that does not grow with the number of migrations.

An empty database gets its tables straight from the models, and only an older one runs migrations.
"""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec

from django.apps import apps
from django.core.management import call_command
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.recorder import MigrationRecorder

from evalplatform.core.db.connections import schema_lock

MigrationKey = tuple[str, str]
"""Django names a migration by its app's label and its own name."""

extra_steps: list[Callable[[BaseDatabaseSchemaEditor], None]] = []
"""Each makes in an empty database what a migration makes by hand, such as a table that has no model.

They run once the models' tables and indexes exist. A row that every database needs belongs in a receiver of
`post_migrate`, which is sent either way. `tests/test_new_databases.py` fails if a step is missing.
"""


def migrate_if_needed() -> None:
    """This is safe when several commands start at once, on one machine or on several."""
    wanted = migrations_on_disk()
    # The first check is made without the lock, which a backup holds for as long as it takes.
    if wanted <= applied_migrations():
        return
    with schema_lock():
        applied = applied_migrations()
        if not applied:
            _create_schema(wanted)
        elif not wanted <= applied:
            call_command("migrate", verbosity=0, skip_checks=True)


def migrations_on_disk() -> set[MigrationKey]:
    """Lists the migrations' files as Django's loader does, but imports none of them."""
    found = set()
    for app in apps.get_app_configs():
        package = f"{app.name}.migrations"
        if find_spec(package) is None:
            continue
        for module in pkgutil.iter_modules(import_module(package).__path__):
            if not module.ispkg and not module.name.startswith(("_", "~")):
                found.add((app.label, module.name))
    return found


def applied_migrations() -> set[MigrationKey]:
    recorder = MigrationRecorder(connection)
    if not recorder.has_table():
        return set()
    return set(recorder.migration_qs.values_list("app", "name"))


@contextmanager
def schema_transaction() -> Iterator[None]:
    """Makes several changes to the schema take effect together or not at all."""
    # SQLite changes a schema only with its keys unchecked, which cannot be switched inside a transaction.
    connection.disable_constraint_checking()
    try:
        with transaction.atomic():
            yield
    finally:
        if connection.connection:
            connection.enable_constraint_checking()


def _create_schema(migrations: set[MigrationKey]) -> None:
    """Makes what the migrations would make, and records them as applied, so that later ones can follow."""
    with schema_transaction():
        with connection.schema_editor() as editor:
            for model in apps.get_models():
                if model._meta.can_migrate(connection):
                    editor.create_model(model)
        # An editor puts indexes and foreign keys off until it closes, so the extra steps get another.
        with connection.schema_editor() as editor:
            for step in extra_steps:
                step(editor)
        _record_as_applied(migrations)
        emit_post_migrate_signal(verbosity=0, interactive=False, db=connection.alias)


def _record_as_applied(migrations: set[MigrationKey]) -> None:
    recorder = MigrationRecorder(connection)
    recorder.ensure_schema()
    rows = [recorder.Migration(app=app, name=name) for app, name in sorted(migrations)]
    recorder.migration_qs.bulk_create(rows)
