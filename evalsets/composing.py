"""A case from what a user gave, laid over a recording or over the case's last revision."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalplatform.core.sources import load_exchange
from evalplatform.scoring.assertions import Observed, check
from evalsets.drafts import DECIDING, FIELDS, INCIDENT, Draft, clean_draft, clean_group
from evalsets.models import Case
from evalsets.recovering import recorded_fields, variables_in
from evalsets.targets import text_of


@dataclass(frozen=True)
class Composed:
    draft: Draft
    recorded_reply: dict[str, Any] | None
    """What assertions can be tried on, in whichever group."""


def compose(given: dict[str, Any], case: Case | None = None) -> Composed:
    fields = _last_fields(case, given) if case else {}
    if "source" in given:
        fields |= recorded_fields(load_exchange(**given["source"]), given)
    recorded_reply = fields.get("bad_output")
    if "source" in given and clean_group(given.get("group")) != INCIDENT:
        fields["bad_output"] = None
    if context := fields.get("context"):
        context["replaces"] = replaces = given.get("replaces", context["replaces"])
        if given.get("template"):
            if not replaces or replaces > len(context["messages"]):
                raise Refusal(_("Choose the message that the template made."), field="template")
            fields["variables"] |= variables_in(text_of(context["messages"][replaces - 1]), given["template"])
    draft = clean_draft(fields | {name: value for name, value in given.items() if name in FIELDS})
    return Composed(draft, draft.bad_output or recorded_reply)


def _last_fields(case: Case, given: dict[str, Any]) -> dict[str, Any]:
    fields = case.latest.draft.as_json()
    # A case that goes back to a deciding group gets back the context that it had there.
    if case.latest.group not in DECIDING and clean_group(given.get("group")) in DECIDING:
        earlier = case.revisions.filter(group__in=DECIDING).order_by("-number").first()
        fields["context"] = earlier and earlier.context
    return fields


def observed_in(reply: dict[str, Any], draft: Draft) -> Observed:
    documents = draft.context["documents"] if draft.context else None
    ids = None if documents is None else [document["id"] for document in documents]
    return Observed(reply["text"], reply["tool_calls"], documents=ids)


def refuse_harmless_incident(draft: Draft) -> None:
    if draft.group == INCIDENT and draft.bad_output:
        observed = observed_in(draft.bad_output, draft)
        if not any(check(assertion, observed).passed is False for assertion in draft.assertions):
            detail = _("An incident case needs an assertion that fails on its recorded bad output.")
            raise Refusal(detail, code="incident_not_caught", field="assertions")
