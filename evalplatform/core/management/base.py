"""Defines the class that our commands derive from, and their helpers for users and files."""

import logging
import os
from argparse import Action, ArgumentError, ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.core.files.base import ContentFile
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError, connection
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import Role, SystemActor
from evalplatform.core.actions.users import ensure_user
from evalplatform.core.db.connections import start_checks
from evalplatform.core.db.schema import migrate_if_needed
from evalplatform.core.errors import Refusal
from evalplatform.core.models import User
from evalplatform.core.text.cleaning import printable

# A command that calls models does so as this user, unless it is given another.
SHELL_USER = "cli"


class StoreOnce(Action):
    """Refuses a second value for an option, where argparse would keep it and drop the first."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, option_string: str | None = None
    ) -> None:
        given = vars(namespace).setdefault("given_options", {})
        if self.dest in given and given[self.dest] != values:
            raise ArgumentError(self, _("It is given twice, and takes only one value."))
        given[self.dest] = values
        setattr(namespace, self.dest, values)


class ProductCommand(BaseCommand):
    """Works on a fresh data directory, and reports a refusal in one line with exit code 2."""

    requires_system_checks: Any = []
    suppressed_base_arguments = {"--settings", "--pythonpath", "--version", "--verbosity", "--force-color"}

    def add_base_argument(self, parser: CommandParser, *args: Any, **kwargs: Any) -> None:
        # Django calls this before `add_arguments`, so a command's own options get this default action.
        parser.register("action", None, StoreOnce)
        super().add_base_argument(parser, *args, **kwargs)

    def prepare(self) -> None:
        """Makes the database ready for `handle`. A command that must not migrate overrides this."""
        migrate_if_needed()
        for check in start_checks:
            check()

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            self._connect_and_prepare()
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(printable(refusal.detail), returncode=2) from refusal
        except ValidationError as error:
            raise CommandError(" ".join(error.messages), returncode=2) from error
        except CommandError:
            raise
        except Exception as error:
            # Python's own exit code is 1, which a CI job would read as a failed eval.
            logging.getLogger(__name__).exception("The command failed")
            raise CommandError(str(error), returncode=2) from error

    def _connect_and_prepare(self) -> None:
        try:
            connection.ensure_connection()
            self.prepare()
        except DatabaseError as error:
            raise Refusal(_("Cannot use the database: %(error)s") % {"error": error}) from error


def shell_actor(name: str | None) -> User:
    """Returns the user who owns, and pays for, what a command makes: the named one, or else `cli`."""
    if not name:
        return ensure_user(actor=SystemActor.SHELL, username=SHELL_USER, role=Role.ENGINEER)
    actor = User.objects.filter(username=name).first()
    if actor is None:
        raise Refusal(_("There is no user “%(name)s”.") % {"name": name})
    return actor


def is_writable(path: Path) -> bool:
    if path.exists():
        return not path.is_dir() and os.access(path, os.W_OK)
    return path.parent.is_dir() and os.access(path.parent, os.W_OK)


def read_file(path: Path, limit: int) -> ContentFile:
    """Reads at most one byte past the limit, by which the caller knows that the file is too large."""
    try:
        with path.open("rb") as file:
            return ContentFile(file.read(limit + 1), name=path.name)
    except OSError as error:
        values = {"path": path, "cause": error.strerror}
        raise Refusal(_("Cannot read %(path)s: %(cause)s.") % values) from None
