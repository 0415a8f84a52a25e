"""Reads the spans that `exporting.py` writes for a conversation that was imported from a file of messages.

Their messages follow the GenAI conventions. One more attribute has what those have no place for.
"""

from dataclasses import fields
from typing import Any

from evalplatform.usage.counts import MAX_COUNT, Tokens
from trajectories.parsing.json_access import as_dict, as_list, as_number, text_of
from trajectories.parsing.messages import read_messages, read_reply
from trajectories.parsing.steps import Span, Step

NAME = "file"
DETAILS = "evalplatform.file"


def read(span: Span) -> Step | None:
    if DETAILS not in span.attributes:
        return None
    details = as_dict(span.attributes[DETAILS])
    step = Step(
        "call" if details.get("kind") == "call" else "agent",
        NAME,
        error=text_of(details, "error"),
        tokens=_tokens(details.get("tokens")),
        cost_usd=as_number(details.get("cost_usd")),
    )
    if step.kind == "call":
        step.model = text_of(span.attributes, "gen_ai.request.model")
        step.messages = read_messages(span.attributes.get("gen_ai.input.messages"))
        step.output = read_reply(span.attributes.get("gen_ai.output.messages"))
        step.tools = [{**tool, "name": text_of(tool, "name")} for tool in as_list(details.get("tools"))]
        step.parameters = as_dict(details.get("parameters"))
        step.finish_reason = text_of(details, "finish_reason")
        length = _count(details.get("length"))
        step.length = None if length is None else min(length, len(step.messages))
    return step


def label_of(span: Span) -> str:
    """Returns the name that the conversation had, if the span carries it."""
    return text_of(as_dict(span.attributes.get(DETAILS)), "label")


def _tokens(value: object) -> Tokens:
    """Reads the counts in the order of their fields."""
    counts: dict[str, Any] = {}
    for field, count in zip(fields(Tokens), as_list(value), strict=False):
        if _count(count) is not None:
            counts[field.name] = _count(count)
    return Tokens(**counts)


def _count(value: object) -> int | None:
    number = as_number(value)
    return int(number) if number is not None and 0 <= number <= MAX_COUNT else None
