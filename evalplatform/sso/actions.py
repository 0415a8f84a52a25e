"""Makes and updates accounts at a login. The provider decides who has an account, and in what role."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import SystemActor
from evalplatform.core.actions.users import AUDITED_FIELDS
from evalplatform.core.audit import audit, save_audited
from evalplatform.core.db.connections import lock_until_commit
from evalplatform.core.errors import Forbidden
from evalplatform.core.management.base import SHELL_USER
from evalplatform.core.models import User
from evalplatform.core.text.cleaning import excerpt, storable
from evalplatform.sso.claims import UserClaims
from evalplatform.sso.models import Identity

VIA = "single sign-on"
MAX_AUDITED_GROUPS = 50
# This is the number of an advisory lock on PostgreSQL.
LOGIN_LOCK = 0x73736F

GroupsByRole = Mapping[str, Sequence[str]]


def admit(claims: UserClaims, groups_by_role: GroupsByRole) -> User:
    """Brings the user's account into line with their groups, and refuses them unless it is then active."""
    sent_groups = claims.groups or []
    role = _highest_role(sent_groups, groups_by_role)
    groups = _groups_with_a_role(sent_groups, groups_by_role)
    # Groups that were left out are no reason to let someone in, and none to deactivate them.
    user = None if claims.has_too_many_groups else _sync_account(claims, role, groups)
    if user and user.is_active:
        audit(user, "sso.accept", user, issuer=claims.issuer, subject=claims.subject, groups=groups)
        return user

    refusal = _refusal(claims, user)
    audit(
        SystemActor.STRANGER,
        "sso.refuse",
        user,
        reason=refusal.code,
        name=claims.username,
        groups=[excerpt(storable(name)) for name in sent_groups[:MAX_AUDITED_GROUPS]],
        issuer=claims.issuer,
        subject=claims.subject,
    )
    raise refusal


def _highest_role(sent_groups: list[str], groups_by_role: GroupsByRole) -> str | None:
    for role, groups in groups_by_role.items():
        if set(groups).intersection(sent_groups):
            return role
    return None


def _groups_with_a_role(sent_groups: list[str], groups_by_role: GroupsByRole) -> list[str]:
    mapped: set[str] = set()
    for groups in groups_by_role.values():
        mapped.update(groups)
    return sorted(mapped.intersection(sent_groups))


def _refusal(claims: UserClaims, user: User | None) -> Forbidden:
    values = {"name": user or claims.username}
    if claims.has_too_many_groups:
        detail = _(
            "%(name)s is in too many groups for the identity provider to name them, so nothing was changed. "
            "Ask an admin to have it send only the groups that are assigned to this application."
        )
        return Forbidden(detail % values, code="too_many_groups")
    if Identity.objects.filter(user=user, has_lapsed=False).exists():
        detail = _("The account of %(name)s is deactivated. An admin can activate it again.")
        return Forbidden(detail % values, code="deactivated")
    if claims.groups is None:
        detail = _(
            "The identity provider named no groups for %(name)s. Ask an admin to add you to a group that has "
            "a role here, or to check that the provider sends its groups."
        )
        return Forbidden(detail % values, code="no_groups_claim")
    detail = _("%(name)s is in no group that has a role here. Ask an admin to add you to one.")
    return Forbidden(detail % values, code="no_role")


@transaction.atomic
def _sync_account(claims: UserClaims, role: str | None, groups: list[str]) -> User | None:
    """Returns the user's account, made or updated. Someone new who has no role gets none."""
    # Logins take turns: a first login has no row to lock, and two could choose the same name.
    lock_until_commit(LOGIN_LOCK)
    known = Identity.objects.select_related("user").select_for_update(no_key=True)
    identity = known.filter(issuer=claims.issuer, subject=claims.subject).first()
    if identity is None:
        return _create_account(claims, role, groups) if role else None

    user = identity.user
    was_deactivated_by_admin = not user.is_active and not identity.has_lapsed
    if not was_deactivated_by_admin:
        _update_account(
            user,
            role=role or user.role,
            email=claims.email or user.email,
            is_active=role is not None,
        )
        identity.has_lapsed = role is None
    identity.groups = groups
    identity.save()
    return user


def _create_account(claims: UserClaims, role: str, groups: list[str]) -> User:
    user = User(username=_free_name(claims.username), email=claims.email, role=role, uses_single_sign_on=True)
    user.set_unusable_password()
    save_audited(SystemActor.IDENTITY_PROVIDER, user, AUDITED_FIELDS, via=VIA)
    Identity.objects.create(user=user, issuer=claims.issuer, subject=claims.subject, groups=groups)
    return user


def _free_name(wanted: str) -> str:
    """Adds a number to a name that is taken. An account of the same name is somebody else's."""
    name = wanted
    number = 1
    # The name of the commands' user is kept free, since that account may not have been made yet.
    while name.casefold() == SHELL_USER or User.objects.named_like(name):
        number += 1
        name = f"{wanted}-{number}"
    return name


def _update_account(user: User, *, role: str, email: str, is_active: bool) -> None:
    """Even the last admin is demoted: the server's shell can always make another."""
    if user.role == role and user.email == email and user.is_active == is_active:
        return
    user.role = role
    user.email = email
    user.is_active = is_active
    if not is_active:
        # Sessions hang on the password's hash, so this ends them for good.
        user.set_unusable_password()
    save_audited(SystemActor.IDENTITY_PROVIDER, user, AUDITED_FIELDS, via=VIA)


def clear_lapse(instance: User, created: bool, update_fields: Any, **details: Any) -> None:
    """Runs after a whole user is saved, and clears `has_lapsed`, which lets a group activate them again.

    An admin who saves a lapsed user as inactive means them to stay so, whatever group they join.
    """
    if not created and not update_fields:
        Identity.objects.filter(user=instance, has_lapsed=True).update(has_lapsed=False)
