from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from evalplatform.core.management.base import ProductCommand
from evalplatform.operations.backups.saving import save_backup
from evalplatform.operations.secret import secret_source


class Command(ProductCommand):
    help = _("Save the whole database to one file. The server may be running.")

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        secret = parser.add_mutually_exclusive_group()
        secret.add_argument(
            "--with-secret", action="store_true", help=_("include the secret that decrypts providers' keys")
        )
        secret.add_argument("--without-secret", action="store_true", help=_("leave it out (the default)"))

    def prepare(self) -> None:
        """A backup changes nothing, so the database is not migrated."""

    def handle(self, *, file: Path, with_secret: bool, **options: Any) -> None:
        counts = save_backup(file, with_secret=with_secret)
        self.stdout.write(_("Saved %(count)d rows to %(path)s") % {"count": counts.total(), "path": file})
        if with_secret:
            self.stdout.write(_("It holds the secret that decrypts providers' keys, so keep it private."))
        else:
            note = _("It does not hold the secret that decrypts providers' keys. Keep %(source)s as well.")
            self.stdout.write(note % {"source": secret_source()})
