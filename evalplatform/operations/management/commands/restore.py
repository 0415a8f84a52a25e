from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from evalplatform.core.db.connections import describe_database
from evalplatform.core.management.base import ProductCommand
from evalplatform.core.text.cleaning import printable
from evalplatform.operations.backups.archive import BackupReader
from evalplatform.operations.backups.restoring import restore_backup
from evalplatform.operations.secret import values_to_enter_again


class Command(ProductCommand):
    help = _("Load a backup into an empty database, SQLite or PostgreSQL.")

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def prepare(self) -> None:
        """The backup decides how far to migrate before its rows go in."""

    def handle(self, *, file: Path, **options: Any) -> None:
        backup = BackupReader(file)
        restore_backup(backup)

        header = backup.header
        summary = _("Restored %(count)d rows, as of %(time)s, into %(database)s") % {
            "count": backup.counts.total(),
            "time": header.made_at,
            "database": describe_database(),
        }
        self.stdout.write(printable(summary))
        if header.secret and settings.SECRET_FILE:
            self.stdout.write(_("The backup's secret is in %(path)s") % {"path": settings.SECRET_FILE})
        if header.secret:
            return
        unreadable = values_to_enter_again()
        if unreadable:
            self.stdout.write(unreadable)
            self.stdout.write(
                _("Or, if you have the old secret, set EVALPLATFORM_SECRET_KEY to it before starting.")
            )
