"""Defines what a token can be bound to."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalplatform.core.text.cleaning import storable

MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Binding:
    """This is the app and the environment that a sender speaks for. What is empty is left to its spans."""

    app: str = ""
    environment: str = ""


UNBOUND = Binding()


def checked_name(name: str) -> str:
    """Returns the name of an app or an environment as it is stored, or refuses one that is too long."""
    name = storable(name).strip()
    if len(name) > MAX_NAME_LENGTH:
        detail = _("The name of an app or an environment may have %(limit)d characters at most.")
        raise Refusal(detail % {"limit": MAX_NAME_LENGTH})
    return name
