"""Takes a batch of Langfuse's events or scores. A bad one is refused by itself, and the others are kept."""

from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalplatform.core.models import User
from evalplatform.core.text.canonical import is_too_deep
from evalplatform.core.text.cleaning import excerpt
from evalplatform.scoring.models import Score
from trajectories.actions import receive_batch
from trajectories.langfuse.fields import object_field, text_field, time_field
from trajectories.langfuse.observations import OBSERVATION_TYPES, TRACE, ObservationReader
from trajectories.langfuse.scores import read_score
from trajectories.otlp.batches import MAX_NESTING, too_deep
from trajectories.scores.actions import receive_scores

SCORE_EVENT = "score-create"
# An SDK reports its own faults in these. They are not about the app.
IGNORED_EVENT = "sdk-log"


def ingest_events(*, actor: User, events: Sequence[Any]) -> dict[int, Refusal]:
    """Returns the refusals by the position of their event."""
    refusals = {}
    observations = ObservationReader()
    score_bodies = {}
    for position, event in enumerate(events):
        try:
            event_type = _type_of(event)
            if event_type == SCORE_EVENT:
                score_bodies[position] = event.get("body")
            elif event_type != IGNORED_EVENT:
                _read_observation(observations, event_type, event)
        except Refusal as refusal:
            refusals[position] = refusal
    receive_batch(actor=actor, batch=observations.as_batch())
    outcomes = ingest_scores(actor=actor, bodies=list(score_bodies.values()))
    for position, outcome in zip(score_bodies, outcomes, strict=True):
        if isinstance(outcome, Refusal):
            refusals[position] = outcome
    return refusals


def _type_of(event: Any) -> str:
    if not isinstance(event, dict):
        raise Refusal(_("An event must be an object."))
    return text_field(event, "type", required=True)


def _read_observation(observations: ObservationReader, event_type: str, event: dict[str, Any]) -> None:
    kind, _dash, verb = event_type.rpartition("-")
    if verb not in ("create", "update") or not (kind == TRACE or kind in OBSERVATION_TYPES):
        raise Refusal(_("Events of the type “%(type)s” are not supported.") % {"type": excerpt(event_type)})
    body = object_field(event, "body")
    if is_too_deep(body, MAX_NESTING):
        raise Refusal(str(too_deep()))
    sent_at_ns = time_field(event, "timestamp")
    observations.add(kind=kind, is_update=verb == "update", sent_at_ns=sent_at_ns, body=body)


def ingest_scores(*, actor: User, bodies: Sequence[Any]) -> list[Score | Refusal]:
    """Returns each score's row or refusal."""
    outcomes: dict[int, Score | Refusal] = {}
    readable = {}
    for position, body in enumerate(bodies):
        try:
            readable[position] = read_score(body)
        except Refusal as refusal:
            outcomes[position] = refusal
    stored = receive_scores(actor=actor, sent_scores=list(readable.values()))
    outcomes.update(zip(readable, stored, strict=True))
    return [outcomes[position] for position in range(len(bodies))]
