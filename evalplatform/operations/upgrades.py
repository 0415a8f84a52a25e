"""Guards an upgrade: it refuses a newer release's database, and copies an older one before migrating it."""

import sqlite3
import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.utils.translation import gettext as _

from evalplatform import __version__
from evalplatform.core.db.schema import MigrationKey, migrations_on_disk
from evalplatform.core.errors import Refusal
from evalplatform.operations import presence
from evalplatform.operations.files import private_draft


def unknown_among(migrations: Iterable[MigrationKey]) -> list[str]:
    """Returns the names of the migrations that this release does not have."""
    unknown = set(migrations) - migrations_on_disk()
    if unknown:
        # A dependency may have squashed them. Only loading every migration tells, which is slow.
        for squashed in MigrationLoader(None).replacements.values():
            unknown.difference_update(squashed.replaces)
    return sorted(f"{app}.{name}" for app, name in unknown)


def check_first_connection(connection: BaseDatabaseWrapper, **details: Any) -> None:
    """Refuses a database that is ahead of this release. It runs once in a process."""
    unknown = unknown_among(MigrationRecorder(connection).applied_migrations())
    if unknown:
        connection.close()
        detail = _(
            "The database is from a newer release, or from another program: evalplatform %(version)s does "
            "not know its migration %(name)s. Install that release, or restore a backup into a new database."
        )
        raise CommandError(detail % {"version": __version__, "name": unknown[0]}, returncode=2)
    connection_created.disconnect(check_first_connection)


def prepare_to_migrate(using: str, plan: Any = (), **details: Any) -> None:
    """Runs before `migrate`. It refuses while a server is running, and copies an SQLite database."""
    if not plan:
        return
    connection = connections[using]
    applied = MigrationRecorder(connection).applied_migrations()
    if not applied:
        return
    try:
        # A server that is running has the code of the schema as it is.
        presence.require_all_stopped()
    except Refusal as refusal:
        detail = _("The database has to be migrated to this release.")
        raise CommandError(f"{detail} {refusal.detail}", returncode=2) from None
    if connection.vendor == "sqlite":
        _copy_sqlite_file(connection, migration_count=len(applied))


def _copy_sqlite_file(connection: BaseDatabaseWrapper, *, migration_count: int) -> None:
    # The name says what the copy holds, so retrying an upgrade that failed halfway leaves the first alone.
    original = Path(connection.settings_dict["NAME"])
    copy = original.with_stem(f"{original.stem}-before-{__version__}-{migration_count}")
    try:
        with private_draft(copy) as draft, closing(sqlite3.connect(draft)) as target:
            connection.connection.backup(target)
    except (OSError, sqlite3.Error) as error:
        detail = _("The database was not migrated, because it could not be copied to %(path)s: %(cause)s.")
        cause = getattr(error, "strerror", None) or error
        raise CommandError(detail % {"path": copy, "cause": cause}, returncode=2) from error
    print(_("Migrating the database. A copy of it is in %(path)s") % {"path": copy}, file=sys.stderr)
