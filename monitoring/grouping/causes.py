"""Gives each kind of failure its cause. Failures whose causes have the same key are one problem."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from evalplatform.core.text.canonical import parsed
from monitoring.grouping.messages import error_message
from monitoring.grouping.patterns import comparable, pattern_of
from trajectories.parsing.model_names import undated

MAX_GIVEN_VALUES = 100

CauseKind = Literal[
    "tool_error", "empty_retrieval", "history_trimmed", "repeated_call", "model_error", "monitor", "feedback"
]


@dataclass(frozen=True)
class Cause:
    kind: CauseKind
    subject: str = ""
    """This is the name of the tool, the retriever, the agent, the monitor or the score."""
    pattern: str = ""
    """This is the error without its ids and numbers, or a score's category. It may hold a user's words."""

    def key(self, app: str, environment: str) -> str:
        parts = [app, environment, self.kind, self.subject, comparable(self.pattern)]
        return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()


def tool_error(tool: str, error: str, arguments: str = "") -> Cause:
    """`arguments` is the JSON that the tool was called with, or a retriever's query."""
    given = islice(_texts_in(parsed(arguments)), MAX_GIVEN_VALUES)
    return Cause("tool_error", tool, pattern_of(error_message(error), given))


def model_error(error: str, model: str = "") -> Cause:
    """The model is no part of the cause, so that the problem can show which models it occurs under."""
    return Cause("model_error", pattern=pattern_of(error_message(error), [model, undated(model)]))


def negative_feedback(name: str, category: str = "") -> Cause:
    return Cause("feedback", name, pattern_of(category))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, dict):
        yield from _texts_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
