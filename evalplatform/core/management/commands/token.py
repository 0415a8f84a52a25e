from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from evalplatform.core.accounts.bindings import checked_name
from evalplatform.core.accounts.roles import Role, SystemActor
from evalplatform.core.actions.tokens import issue_token
from evalplatform.core.actions.users import ensure_user
from evalplatform.core.errors import Refusal
from evalplatform.core.management.base import ProductCommand
from evalplatform.core.models import User


class Command(ProductCommand):
    help = _("Print a new API token for a user, who is created if new.")

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user")
        parser.add_argument(
            "--role",
            choices=Role.values,
            help=_(
                "a new user's role: service for a bound token, else admin if there is none yet, else engineer"
            ),
        )
        parser.add_argument("--app", default="", metavar="NAME", help=_("the app that the traces belong to"))
        parser.add_argument(
            "--environment", default="", metavar="NAME", help=_("the environment that the traces belong to")
        )

    def handle(self, *, user: str, role: str | None, app: str, environment: str, **options: Any) -> None:
        default_role = Role.ENGINEER if User.objects.admins().exists() else Role.ADMIN
        if checked_name(app) + checked_name(environment):
            default_role = Role.SERVICE
        owner = ensure_user(actor=SystemActor.SHELL, username=user, role=role or default_role)
        if not owner.is_active:
            raise Refusal(_("%(user)s is inactive.") % {"user": owner})
        if role and owner.role != role:
            detail = _("%(user)s already has the role %(role)s. An admin can change it on the Users page.")
            raise Refusal(detail % {"user": owner, "role": owner.role})
        _token, secret = issue_token(
            actor=SystemActor.SHELL, user=owner, name=_("Command line"), app=app, environment=environment
        )
        self.stdout.write(secret)
