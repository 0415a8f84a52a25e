"""Reads the fields of an event's body. Each function refuses a field of the wrong type, and names it."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from trajectories.otlp.batches import LAST_NANOSECOND

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def text_field(body: dict[str, Any], name: str, *, required: bool = False) -> str:
    """An app may give a number for an id, which its SDK sends as it is."""
    value = body.get(name)
    if isinstance(value, bool) or not isinstance(value, str | int | float | None):
        raise Refusal(_("“%(name)s” must be a text.") % {"name": name})
    text = "" if value is None else str(value)
    if required and not text:
        raise Refusal(_("“%(name)s” is missing.") % {"name": name})
    return text


def object_field(body: dict[str, Any], name: str) -> dict[str, Any]:
    value = body.get(name)
    if not isinstance(value, dict | None):
        raise Refusal(_("“%(name)s” must be an object.") % {"name": name})
    return value or {}


def time_field(body: dict[str, Any], name: str) -> int | None:
    """Returns nanoseconds since 1970. A time with no zone is in UTC."""
    text = text_field(body, name)
    if not text:
        return None
    refusal = Refusal(_("“%(name)s” must be a time, such as 2026-05-01T09:30:00Z.") % {"name": name})
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise refusal from None
    since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH
    nanoseconds = since_epoch // timedelta(microseconds=1) * 1000
    if not 0 <= nanoseconds <= LAST_NANOSECOND:
        raise refusal
    return nanoseconds
