"""Issues and revokes API tokens."""

import secrets

from django.db import transaction
from django.utils import timezone

from evalplatform.core.accounts.bindings import checked_name
from evalplatform.core.accounts.roles import Ability, require
from evalplatform.core.accounts.tokens import digest
from evalplatform.core.audit import audit
from evalplatform.core.models import Actor, ApiToken, User

# A list of tokens shows this many characters of each secret.
PREFIX_LENGTH = 9


@transaction.atomic
def issue_token(
    *, actor: Actor, user: User, name: str = "", app: str = "", environment: str = ""
) -> tuple[ApiToken, str]:
    """Returns a new token and its secret, which is not stored."""
    _require_may_manage(actor, owner=user)
    secret = "ep_" + secrets.token_urlsafe(32)
    token = ApiToken.objects.create(
        user=user,
        name=name,
        app=checked_name(app),
        environment=checked_name(environment),
        prefix=secret[:PREFIX_LENGTH],
        digest=digest(secret),
    )
    audit(actor, "token.issue", token)
    return token, secret


@transaction.atomic
def revoke_token(*, actor: User, token: ApiToken) -> None:
    _require_may_manage(actor, owner=token.user)
    still_valid = ApiToken.objects.filter(pk=token.pk, revoked_at=None)
    if still_valid.update(revoked_at=timezone.now()):
        audit(actor, "token.revoke", token)


def _require_may_manage(actor: Actor, *, owner: User) -> None:
    """Staff manage their own tokens, and an admin manages everyone's."""
    if actor == owner:
        require(actor, Ability.STAFF)
    else:
        require(actor, Ability.ADMINISTER)
