import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from evalplatform.core.audit import audit
from evalplatform.core.models import ApiToken, User
from evalplatform.core.roles import Ability, can, require

# A write on every request would make readers queue for SQLite's one writer.
LAST_USE_PRECISION = timedelta(minutes=1)


def digest(secret: str) -> str:
    """A fast hash is enough: the secrets are random and too long to guess."""
    return hashlib.sha256(secret.encode()).hexdigest()


def visible_tokens(user: User) -> QuerySet[ApiToken]:
    tokens = ApiToken.objects.select_related("user")
    return tokens if can(user, Ability.ADMINISTER) else tokens.filter(user=user)


@transaction.atomic
def issue_token(*, actor: User | None, user: User, name: str = "") -> tuple[ApiToken, str]:
    """Return the token and its secret, which is not stored. No actor means the server's shell."""
    if actor:
        require(actor, Ability.STAFF if actor == user else Ability.ADMINISTER)
    secret = "ep_" + secrets.token_urlsafe(32)
    token = ApiToken.objects.create(user=user, name=name, prefix=secret[:9], digest=digest(secret))
    audit(actor, "token.issue", token)
    return token, secret


@transaction.atomic
def revoke_token(*, actor: User, token: ApiToken) -> None:
    require(actor, Ability.STAFF if actor == token.user else Ability.ADMINISTER)
    if ApiToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        audit(actor, "token.revoke", token)


def user_for_token(secret: str) -> User | None:
    usable = ApiToken.objects.select_related("user").filter(revoked_at=None, user__is_active=True)
    token = usable.filter(digest=digest(secret)).first()
    if token is None:
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USE_PRECISION:
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token.user
