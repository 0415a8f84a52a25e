from typing import Any

from django.utils.translation import gettext as _

from evalplatform.core.db.schema import migrate_if_needed
from evalplatform.core.management.base import ProductCommand
from evalplatform.operations.secret import adopt_secret, values_to_enter_again


class Command(ProductCommand):
    help = _("Use this secret from now on, in place of a lost one. Stored keys must then be entered again.")

    def prepare(self) -> None:
        """Skips the usual checks, which would refuse the very secret that is to be adopted."""
        migrate_if_needed()

    def handle(self, **options: Any) -> None:
        if adopt_secret():
            self.stdout.write(_("The database now takes this secret."))
            self.stdout.write(values_to_enter_again())
        else:
            self.stdout.write(_("The database already takes this secret."))
