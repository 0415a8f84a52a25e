"""Reads what a provider says of a user, and makes it fit our columns."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

# This leaves room for a number, in case the name is taken.
MAX_NAME_LENGTH = 140
MAX_EMAIL_LENGTH = 254


@dataclass(frozen=True)
class UserClaims:
    issuer: str
    subject: str
    username: str
    email: str
    groups: list[str] | None
    """This is None if the provider sent no such claim."""
    has_too_many_groups: bool = False
    """The provider says that it left the groups out because there are so many."""


def read_claims(claims: Mapping[str, Any], groups_claim: str) -> UserClaims:
    return UserClaims(
        issuer=claims["iss"],
        subject=claims["sub"],
        username=username_in(claims),
        email=_email_in(claims),
        groups=groups_in(claims, groups_claim),
        has_too_many_groups=_are_groups_left_out(claims, groups_claim),
    )


def _are_groups_left_out(claims: Mapping[str, Any], name: str) -> bool:
    """Above 200 groups, Entra ID sends a pointer to them in `_claim_names`, or only `hasgroups`."""
    if groups_in(claims, name) is not None:
        return False
    pointers = claims.get("_claim_names")
    if isinstance(pointers, Mapping) and name in pointers:
        return True
    return name == "groups" and claims.get("hasgroups") in (True, "true")


def groups_in(claims: Mapping[str, Any], name: str) -> list[str] | None:
    """Returns the groups in the claim of this name, which may be a path such as `realm_access.roles`."""
    # A claim may be named by a URL, whose dots are not a path.
    path = [name] if name in claims else name.split(".")
    found: Any = claims
    for key in path:
        if not isinstance(found, Mapping):
            return None
        found = found.get(key)
    if found is None:
        return None
    # Some providers send a lone group bare, some send numbers, and some an object keyed by role.
    groups = found if isinstance(found, list | Mapping) else [found]
    return [str(group) for group in groups if type(group) in (str, int)]


def username_in(claims: Mapping[str, Any]) -> str:
    for claim in ("preferred_username", "email", "name", "sub"):
        text = claims.get(claim)
        if not isinstance(text, str):
            continue
        # Django allows only these characters in a username.
        allowed = re.sub(r"[^\w.@+-]+", "-", unicodedata.normalize("NFKC", text))
        name = allowed.strip("-")[:MAX_NAME_LENGTH]
        if name:
            return name
    return "user"


def _email_in(claims: Mapping[str, Any]) -> str:
    email = str(claims.get("email"))
    try:
        validate_email(email)
    except ValidationError:
        return ""
    if len(email) > MAX_EMAIL_LENGTH or not email.isprintable():
        return ""
    return email
