"""Makes sure that all processes of one database use one secret, since it encrypts the stored keys."""

from django.conf import settings
from django.db import connection, transaction
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import SystemActor
from evalplatform.core.audit import audit
from evalplatform.core.errors import Conflict
from evalplatform.core.stored_secrets import unreadable_values
from evalplatform.core.text.cleaning import printable
from evalplatform.operations import presence
from evalplatform.operations.models import SecretFingerprint


def fingerprint(secret: str) -> str:
    return salted_hmac("evalplatform.operations.secret", "", secret, algorithm="sha256").hexdigest()


def is_database_secret(secret: str) -> bool:
    """Says whether the database is used with this secret. Until a server has started, any secret will do."""
    if SecretFingerprint._meta.db_table not in connection.introspection.table_names():
        return True
    return not SecretFingerprint.objects.exclude(digest=fingerprint(secret)).exists()


def secret_source() -> str:
    """Names the file or the variable that this process's secret came from."""
    return str(settings.SECRET_FILE or "EVALPLATFORM_SECRET_KEY")


def check_secret() -> None:
    if not is_database_secret(settings.SECRET_KEY):
        detail = _(
            "The secret in %(source)s is not the one that this database is used with. Set "
            "EVALPLATFORM_SECRET_KEY to that one: the first machine has it in the same setting, or in "
            "secret.key in its data directory. If it is lost, run “evalplatform adopt_secret”."
        )
        raise Conflict(detail % {"source": secret_source()})


def claim_secret() -> None:
    """Makes this secret a new database's own. Of servers that start together, the first decides."""
    SecretFingerprint.objects.get_or_create(pk=1, defaults={"digest": fingerprint(settings.SECRET_KEY)})
    check_secret()


def release_other_secret() -> None:
    """Lets the next server to start choose a restored database's secret: this one, or the old one."""
    SecretFingerprint.objects.exclude(digest=fingerprint(settings.SECRET_KEY)).delete()


def values_to_enter_again() -> str:
    """Lists the stored values that this secret cannot decrypt. It returns nothing if there are none."""
    names = unreadable_values()
    if not names:
        return ""
    heading = _("These were encrypted with another secret, and must be entered again:")
    return "\n".join([heading, *(f"  - {printable(name)}" for name in names)])


@transaction.atomic
def adopt_secret() -> bool:
    """Makes this process's secret the database's own, and says whether the database had another."""
    if is_database_secret(settings.SECRET_KEY):
        return False
    presence.require_all_stopped()
    SecretFingerprint.objects.update(digest=fingerprint(settings.SECRET_KEY))
    audit(SystemActor.SHELL, "secret.adopt")
    return True
