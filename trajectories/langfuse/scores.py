"""Reads a score as the Langfuse SDKs send it."""

import uuid
from typing import Any

from django.utils.translation import gettext as _

from evalplatform.core.api.validation import validated
from evalplatform.core.errors import Refusal
from evalplatform.core.text.cleaning import storable
from trajectories.langfuse.fields import text_field
from trajectories.scores.actions import SentScore
from trajectories.scores.requests import SentScoreSerializer


def read_score(body: Any) -> SentScore:
    if not isinstance(body, dict):
        raise Refusal(_("A score must be an object."))
    trace_id = text_field(body, "traceId")
    session_id = text_field(body, "sessionId")
    if not trace_id and not session_id:
        raise Refusal(_("A score needs a “traceId” or a “sessionId”. Dataset runs are not supported."))
    fields = {
        "name": text_field(body, "name", required=True),
        # The sender is told this id, and may replace or delete the score by it.
        "id": text_field(body, "id") or str(uuid.uuid4()),
        # An SDK does not send a score again, so one odd character must not cost it.
        "comment": storable(text_field(body, "comment")),
        "value": _value(body),
    }
    if trace_id:
        fields["trace_id"] = trace_id
        fields["span_id"] = text_field(body, "observationId")
    else:
        fields["external_id"] = session_id
        fields["environment"] = text_field(body, "environment")
    return SentScore(**validated(SentScoreSerializer, fields))


def _value(body: dict[str, Any]) -> Any:
    value = body.get("value")
    if body.get("dataType") != "BOOLEAN":
        return storable(value) if isinstance(value, str) else value
    if value not in (0, 1):
        raise Refusal(_("A BOOLEAN score must be 0 or 1."))
    return bool(value)
