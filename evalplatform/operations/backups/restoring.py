"""Builds the schema that a backup was made at, loads it, and migrates on: all in one transaction."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.sql import emit_post_migrate_signal
from django.db import Error as DatabaseError
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import SystemActor
from evalplatform.core.audit import audit
from evalplatform.core.db.connections import describe_database, schema_lock
from evalplatform.core.db.schema import MigrationKey, schema_transaction
from evalplatform.core.errors import Conflict, Refusal
from evalplatform.operations import presence, registry
from evalplatform.operations.backups import archive
from evalplatform.operations.backups.saving import is_saved
from evalplatform.operations.backups.tables import DatabaseTable, has_rows, tables_at
from evalplatform.operations.files import private_draft
from evalplatform.operations.secret import fingerprint, release_other_secret
from evalplatform.operations.upgrades import unknown_among

# Migrating and starting a server fill these tables, with nothing that anyone would miss.
# Any rubric but the default one has an author, whose row is reason enough to refuse.
FILLED_WHEN_NEW = ("auth_permission", "django_content_type", "jobs_", "operations_", "scoring_rubric")


def restore_backup(backup: archive.BackupReader) -> None:
    header = backup.header
    saved_migrations = {_migration_key(name) for name in header.migrations}
    if unknown_among(saved_migrations):
        raise archive.from_newer_release(header.release)
    new_secret = header.secret if header.secret != settings.SECRET_KEY else None
    if new_secret and not settings.SECRET_FILE:
        raise Conflict(
            _(
                "The backup has another secret than EVALPLATFORM_SECRET_KEY. Restore without that "
                "setting, and then set it to the contents of secret.key in the data directory."
            )
        )

    with schema_lock(), _all_or_nothing():
        tables = _build_schema(saved_migrations)
        _load(backup, tables)
        _migrate()
        emit_post_migrate_signal(verbosity=0, interactive=False, db=connection.alias)
        for fill in registry.derived_tables.values():
            fill()
        audit(SystemActor.SHELL, "backup.restore", made_at=header.made_at, release=header.release)
        if not header.secret:
            release_other_secret()
        if new_secret and settings.SECRET_FILE:
            _install_secret(new_secret, settings.SECRET_FILE)

    if connection.vendor == "postgresql":
        # The query planner knows nothing of the new rows until they are analysed.
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")


def _migration_key(dotted_name: str) -> MigrationKey:
    app, _dot, name = dotted_name.partition(".")
    return app, name


def _build_schema(migrations: set[MigrationKey]) -> dict[str, DatabaseTable]:
    """Brings an unused database to exactly these migrations, and returns its tables."""
    applied = set(MigrationRecorder(connection).applied_migrations())
    existing = tables_at(applied)
    _require_unused(existing.values())
    if applied == migrations:
        return existing
    # Migrations are never reversed, so a schema that is ahead of the backup's is built again from nothing.
    if not applied.issubset(migrations):
        _drop([*existing, *registry.derived_tables, MigrationRecorder.Migration._meta.db_table])
    _migrate(only=migrations)
    return tables_at(migrations)


@contextmanager
def _all_or_nothing() -> Iterator[None]:
    try:
        with schema_transaction():
            yield
    except DatabaseError as error:
        detail = _("Nothing was restored, because the database refused: %(error)s")
        raise Refusal(detail % {"error": error}) from error


def _require_unused(tables: Iterable[DatabaseTable]) -> None:
    for table in tables:
        if not is_saved(table) or table.name.startswith(FILLED_WHEN_NEW):
            continue
        if has_rows(table.name):
            detail = _(
                "%(database)s is not empty: it has rows in %(table)s. "
                "Point EVALPLATFORM_HOME at a new directory, or DATABASE_URL at a new database."
            )
            raise Conflict(detail % {"database": describe_database(), "table": table.name})
    presence.require_all_stopped()


def _drop(tables: list[str]) -> None:
    with connection.schema_editor() as editor:
        existing = set(connection.introspection.table_names())
        for table in existing.intersection(tables):
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})


def _migrate(only: set[MigrationKey] | None = None) -> None:
    """Applies the migrations that are still missing: all of this release's, or only those that are given."""
    executor = MigrationExecutor(connection, progress_callback=_check_keys_after_migration)
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    if only is not None:
        plan = [
            (migration, backwards)
            for migration, backwards in plan
            if (migration.app_label, migration.name) in only
        ]
    if plan:
        executor.migrate(targets=None, plan=plan)


def _check_keys_after_migration(action: str, *details: Any) -> None:
    """PostgreSQL cannot alter a table while checks of its keys are put off."""
    if action == "apply_success" and connection.vendor == "postgresql":
        connection.check_constraints()


def _load(backup: archive.BackupReader, tables: dict[str, DatabaseTable]) -> None:
    with connection.cursor() as cursor:
        for name in tables:
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(name)}")
    for header, rows in backup.sections():
        try:
            table = tables[header.table]
            if sorted(header.columns) != sorted(table.fields):
                raise backup.damaged()
            table.load(header.columns, rows)
            table.continue_after(header.last_id)
        except (LookupError, TypeError, ValueError, OverflowError):
            raise backup.damaged() from None
        except DatabaseError as error:
            raise type(error)(f"{header.table}: {error}") from error
    connection.check_constraints()


def _install_secret(secret: str, path: Path) -> None:
    """Replaces the secret's file. The old one is kept, since another database may be in use with it."""
    old_fingerprint = fingerprint(settings.SECRET_KEY)[:8]
    with private_draft(path.with_name(f"replaced-{old_fingerprint}.key")) as draft:
        shutil.copyfile(path, draft)
    with private_draft(path) as draft:
        draft.write_text(secret)
