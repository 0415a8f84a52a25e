"""Holds every write to traces: receiving, importing, deleting, and planning a re-run."""

from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _

from evalplatform.chat.messages import SYSTEM, Message, last_user_position
from evalplatform.chat.requests import ChatRequest
from evalplatform.core.accounts.bindings import UNBOUND, Binding, checked_name
from evalplatform.core.accounts.rate_limits import check_rate_limit
from evalplatform.core.accounts.roles import Ability, require
from evalplatform.core.audit import audit
from evalplatform.core.db.bulk_sql import rows_among
from evalplatform.core.errors import Refusal
from evalplatform.core.models import Actor, User
from evalplatform.gateway.calling.calls import Call
from evalplatform.gateway.models import LanguageModel
from evalplatform.gateway.parameters.serializers import given_parameters
from evalplatform.gateway.selectors import find_models
from trajectories.assembly.outline import Turn
from trajectories.costs import TracePrices
from trajectories.dialects import read_span
from trajectories.erasure import remember_end_users
from trajectories.importing import read_parts
from trajectories.models import Rerun, Store, Trajectory
from trajectories.otlp.batches import SpanBatch
from trajectories.redaction.late_apps import redact_earlier_spans
from trajectories.redaction.rules import current_redactors, redactor_for
from trajectories.redaction.spans import redact_batch
from trajectories.rerunning.playback import PlannedRerun, TrajectoryPlayback
from trajectories.rerunning.recorded_request import RecordedRequest, recorded_request
from trajectories.selectors.reader import TrajectoryReader
from trajectories.storage import erasing
from trajectories.storage.packing import as_label
from trajectories.storage.writing import store_spans


def receive_batch(*, actor: User, batch: SpanBatch) -> None:
    """Stores what an exporter sent. This is not audited, since one sends a batch every few seconds."""
    require(actor, Ability.SEND_TRACES)
    if batch.spans or batch.events:
        redacted = redact_batch(batch, actor.binding, current_redactors())
        parsed_spans = [read_span(span) for span in batch.spans]
        store_spans(parsed_spans, batch.events, binding=actor.binding, assemble_behind=True)
        redact_earlier_spans(redacted)


def import_file(*, actor: Actor, name: str, file: Any, app: str = "", environment: str = "") -> list[int]:
    """Imports all of a file or none of it, and returns the ids of its trajectories.

    The app and the environment overrule what the file says, and a bound token overrules them.
    """
    require(actor, Ability.SEND_TRACES)
    bound = actor.binding if isinstance(actor, User) else UNBOUND
    binding = Binding(bound.app or checked_name(app), bound.environment or checked_name(environment))
    ids = []
    for part in read_parts(name, file, binding):
        ids += store_spans(part.spans, part.events, part.labels, binding, is_imported=True)
        redact_earlier_spans(part.redacted)
    # A later part may have moved an earlier part's trace into another trajectory.
    remaining = {pk for (pk,) in rows_among(Trajectory.objects.all(), "pk", set(ids), "pk")}
    ids = [pk for pk in dict.fromkeys(ids) if pk in remaining]
    name = redactor_for(binding.app or None).text(name)
    audit(actor, "trajectory.import", file=as_label(name), trajectories=len(ids))
    return ids


@transaction.atomic
def set_retention(*, actor: User, days: int | None) -> None:
    require(actor, Ability.ADMINISTER)
    store = Store.locked()
    store.retention_days = days
    store.save(update_fields=["retention_days"])
    audit(actor, "trajectory.retention", days=days)


def delete_trajectory(*, actor: User, trajectory: Trajectory) -> None:
    require(actor, Ability.ADMINISTER)
    # A long one is deleted in many transactions, so the entry is written first and cannot be lost.
    audit(actor, "trajectory.delete", trajectory)
    trajectories = Trajectory.objects.filter(pk=trajectory.pk)
    remember_end_users(trajectories)
    erasing.erase(trajectories)


def plan_rerun(
    *, actor: User, reader: TrajectoryReader, turn: Turn, model: str = "", steps: int = 1, **edits: Any
) -> PlannedRerun:
    """Makes every check, and returns a re-run that is ready to perform. A refusal calls no model.

    `edits` may have a `system_prompt`, a `user_prompt` and `parameters`, which replace the recorded ones.
    """
    require(actor, Ability.STAFF)
    recorded = recorded_request(reader, turn)
    language_model = _model_for_rerun(model, turn)
    call = Call(
        language_model,
        _edited_request(recorded, edits),
        user_id=actor.pk,
        source="replay",
        origin_kind="turn",
        origin_id=turn.span,
    )
    check_rate_limit(actor, "rerun", limit=settings.LAB_RUNS_PER_MINUTE)
    rerun = Rerun(span_id=turn.span, user=actor, model=language_model.code, edits=edits)
    return PlannedRerun(rerun, call, TrajectoryPlayback(reader, turn), max_steps=steps)


def _model_for_rerun(code: str, turn: Turn) -> LanguageModel:
    if not code:
        registered = TracePrices().registered_model(turn.model)
        if not registered:
            detail = _("The recorded model is not one of this platform's. Name one that is.")
            raise Refusal(detail, field="model")
        code = str(registered)
    return find_models([code], field="model")[0]


def _edited_request(recorded: RecordedRequest, edits: dict[str, Any]) -> ChatRequest:
    system = recorded.system
    if "system_prompt" in edits:
        system = [Message(SYSTEM, edits["system_prompt"])] if edits["system_prompt"] else []
    history = list(recorded.history)
    if "user_prompt" in edits:
        position = last_user_position(history)
        if position is None:
            raise Refusal(_("This turn has no user message to replace."), field="user_prompt")
        history[position] = history[position].with_text(edits["user_prompt"])
    edited_parameters = edits.get("parameters", {})
    # The recorded parameters are only preferred, since another model may refuse what the recorded one took.
    preferred = {name: value for name, value in recorded.parameters.items() if name not in edited_parameters}
    return ChatRequest(
        messages=system + history,
        parameters=given_parameters({"tools": recorded.tools, **edited_parameters}),
        preferred=preferred,
    )
