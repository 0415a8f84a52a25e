"""Keeps the secret keys that stand-ins are made with. They are encrypted under the installation's secret."""

import secrets
from collections.abc import Iterator

from django.utils.translation import gettext as _

from evalplatform.core.db.encryption import decrypt, encrypt
from evalplatform.core.stored_secrets import is_unreadable
from trajectories.redaction.models import Redaction, RedactionKey

KEY_BYTES = 32


def readable_keys() -> Iterator[tuple[RedactionKey, bytes]]:
    for row in RedactionKey.objects.order_by("pk"):
        if key := decrypt(row.encrypted_key):
            yield row, bytes.fromhex(key)


def current_key() -> bytes:
    """Returns the oldest key that can be read. If there is none it makes one, so redaction never stops."""
    if not any(readable_keys()):
        rule_sets = [redaction.rules.as_json() for redaction in Redaction.objects.all()]
        RedactionKey.objects.create(encrypted_key=encrypt(secrets.token_hex(KEY_BYTES)), rule_sets=rule_sets)
    # Two processes may each have made one, and must go on with the same.
    _row, key = next(readable_keys())
    return key


def lost_keys() -> list[RedactionKey]:
    return [row for row in RedactionKey.objects.order_by("pk") if is_unreadable(row.encrypted_key)]


def lost_key_warning() -> str | None:
    if not lost_keys():
        return None
    return _(
        "The key that made earlier stand-ins is lost, because the installation's secret has changed. "
        "Searching or erasing by a real value misses the traces that were redacted with it. "
        "Putting the old secret back brings the key back."
    )


def unreadable_keys() -> Iterator[str]:
    if lost_keys():
        yield _(
            "the redaction key, which only the old secret brings back. Without it, searching or erasing "
            "by a real value misses the traces that were redacted so far"
        )
