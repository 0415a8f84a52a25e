from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from evalplatform.core.database import migrate_if_needed
from evalplatform.core.errors import Refusal
from evalplatform.core.text import printable


class ProductCommand(BaseCommand):
    """Works on a fresh data directory, and reports a refusal in one line with exit code 2."""

    requires_system_checks: Any = []
    suppressed_base_arguments = {"--settings", "--pythonpath", "--version", "--verbosity", "--force-color"}

    def execute(self, *args: Any, **options: Any) -> Any:
        migrate_if_needed()
        try:
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(printable(refusal.detail), returncode=2) from refusal
        except ValidationError as error:
            raise CommandError(" ".join(error.messages), returncode=2) from error
