"""Collects what one export request holds, whichever encoding it came in, and enforces the limits on it."""

from collections.abc import Callable, Sized
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from evalplatform.core.errors import TooLarge
from evalplatform.core.text.canonical import MAX_DEPTH
from trajectories.parsing.json_access import text_of
from trajectories.parsing.steps import LoggedEvent, Span, SpanEvent

MAX_RECORDS = 20_000
MAX_VALUES = 2_000_000
MAX_NESTING = MAX_DEPTH // 2
LAST_NANOSECOND = 2**63 - 1
MAX_REPORTED_REJECTIONS = 3
# Translating a text by this table leaves the characters that are not hex digits.
WITHOUT_HEX_DIGITS = str.maketrans("", "", "0123456789abcdef")

Items = TypeVar("Items", bound=Sized)


class BadRecord(ValueError):
    """One span or log record cannot be read."""


def too_deep() -> BadRecord:
    return BadRecord(_("A value is nested more than %(limit)d deep.") % {"limit": MAX_NESTING})


@dataclass
class SpanBatch:
    spans: list[Span] = field(default_factory=list)
    events: list[LoggedEvent] = field(default_factory=list)
    rejections: list[str] = field(default_factory=list)
    record_count: int = 0
    value_count: int = 0

    def counted(self, items: Items) -> Items:
        """Counts the items against the limit on values, and returns them.

        An empty value takes two bytes, so the limit on size alone would let in minutes of work.
        """
        self.value_count += len(items)
        if self.value_count > MAX_VALUES:
            raise TooLarge(_("There are more than %(limit)d attributes and values.") % {"limit": MAX_VALUES})
        return items

    def check_room_for(self, record_count: int) -> None:
        if self.record_count + record_count > MAX_RECORDS:
            raise TooLarge(_("There are more than %(limit)d spans or records.") % {"limit": MAX_RECORDS})

    def add(self, read: Callable[..., Span | LoggedEvent | None], *arguments: Any) -> None:
        """Adds what `read(batch, *arguments)` returns. A bad record is noted, and the others are kept."""
        self.record_count += 1
        try:
            record = read(self, *arguments)
            if isinstance(record, Span):
                _check_span(record)
                self.spans.append(record)
            elif record:
                _check_ids(record.trace_id, record.span_id)
                self.events.append(record)
        except BadRecord as error:
            values = {"number": self.record_count, "cause": error}
            self.rejections.append(_("Record %(number)d: %(cause)s") % values)

    @property
    def rejection_message(self) -> str:
        return " ".join(self.rejections[:MAX_REPORTED_REJECTIONS])


def logged_event(
    *,
    trace_id: str,
    span_id: str,
    name: str,
    time_ns: int,
    attributes: dict[str, Any],
    body: Any,
    resource: dict[str, Any],
) -> LoggedEvent | None:
    """Returns the GenAI event in a log record. An app's other logs give None, and are no fault."""
    if not name:
        name = text_of(attributes, "event.name")
    if not name.startswith("gen_ai."):
        return None
    if body is not None:
        attributes = {**attributes, "event.body": body}
    return LoggedEvent(trace_id, span_id, SpanEvent(name, time_ns, attributes), resource)


def _check_span(span: Span) -> None:
    _check_ids(span.trace_id, span.span_id)
    if not span.parent_id.strip("0"):
        span.parent_id = ""
    elif not _is_id(span.parent_id, digits=16):
        raise BadRecord(_("The parent's id must be 8 bytes, which is 16 hex digits."))
    if not (0 <= span.start_ns <= LAST_NANOSECOND and 0 <= span.end_ns <= LAST_NANOSECOND):
        raise BadRecord(_("A time is out of range."))


def _check_ids(trace_id: str, span_id: str) -> None:
    if not _is_id(trace_id, digits=32):
        raise BadRecord(_("The trace id must be 16 bytes, which is 32 hex digits, and not all zero."))
    if not _is_id(span_id, digits=16):
        raise BadRecord(_("The span id must be 8 bytes, which is 16 hex digits, and not all zero."))


def _is_id(text: str, digits: int) -> bool:
    is_hex = not text.translate(WITHOUT_HEX_DIGITS)
    return is_hex and len(text) == digits and text.strip("0") != ""
