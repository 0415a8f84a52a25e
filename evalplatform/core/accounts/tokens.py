"""Finds the user behind an API token. `actions/tokens.py` issues and revokes tokens."""

import base64
import hashlib
import threading
from contextlib import suppress
from datetime import timedelta

from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import ROLES_WITH, Ability, require
from evalplatform.core.db.bulk_sql import first_row
from evalplatform.core.errors import NotAuthenticated
from evalplatform.core.models import TOKEN_LIFE_AFTER_SIGN_IN, ApiToken, User

# A write on every request would make readers queue for SQLite's one writer.
LAST_USE_PRECISION = timedelta(minutes=1)
# One thread at a time records a use, so a long write elsewhere holds up one request and not all of them.
_last_use_lock = threading.Lock()


def digest(secret: str) -> str:
    """Returns the hash that is stored for a secret. A fast one is enough: the secrets are long and random."""
    return hashlib.sha256(secret.encode()).hexdigest()


def user_for_token(secret: str) -> User | None:
    """Returns the token's user, or None if the token is not valid now or its user is inactive."""
    token = _active_token(secret)
    if token is None or token.user.have_tokens_lapsed:
        return None
    _record_use(token)
    token.user.binding = token.binding
    return token.user


def _active_token(secret: str) -> ApiToken | None:
    active = ApiToken.objects.select_related("user").filter(revoked_at=None, user__is_active=True)
    return active.filter(digest=digest(secret)).first()


def _record_use(token: ApiToken) -> None:
    now = timezone.now()
    if token.last_used_at and now - token.last_used_at <= LAST_USE_PRECISION:
        return
    if not _last_use_lock.acquire(blocking=False):
        return
    try:
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    finally:
        _last_use_lock.release()


def user_for_header(authorization: str) -> User:
    """Returns the user whose token is in this `Authorization` header, or refuses the request."""
    secret = _secret_in(authorization)
    user = user_for_token(secret)
    if user is not None:
        return user
    if not secret:
        raise NotAuthenticated(_("Send “Authorization: Bearer TOKEN”."))
    raise NotAuthenticated(why_refused(secret))


def why_refused(secret: str) -> str:
    if _active_token(secret) is None:
        return _("The token is unknown or revoked.")
    detail = _(
        "The token has lapsed, because its user has not signed in for %(days)d days. Signing in renews it."
    )
    return detail % {"days": TOKEN_LIFE_AFTER_SIGN_IN.days}


def require_token(authorization: str, ability: Ability) -> None:
    """Refuses the request unless the header's token has the ability.

    A token that is in constant use costs one plain query. Any other goes through the ORM, which records
    its use or words the refusal.
    """
    used_since = connection.ops.adapt_datetimefield_value(timezone.now() - LAST_USE_PRECISION)
    signed_in_since = connection.ops.adapt_datetimefield_value(timezone.now() - TOKEN_LIFE_AFTER_SIGN_IN)
    row = first_row(
        "SELECT role FROM core_apitoken JOIN core_user ON core_user.id = user_id"
        " WHERE digest = %s AND revoked_at IS NULL AND is_active AND last_used_at > %s"
        " AND (NOT uses_single_sign_on OR last_login > %s)",
        digest(_secret_in(authorization)),
        used_since,
        signed_in_since,
    )
    if row and row[0] in ROLES_WITH[ability]:
        return
    require(user_for_header(authorization), ability)


def _secret_in(authorization: str) -> str:
    """Returns a bearer token, or the password of Basic authentication, which the Langfuse SDKs send."""
    scheme, _space, secret = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            credentials = base64.b64decode(secret).decode()
            secret = credentials.rpartition(":")[2]
    return secret.strip()
