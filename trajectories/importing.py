"""Reads a file of agent logs into spans. Start at `read_parts`.

A file holds OTLP/JSON, or conversations. A conversation is either a transcript, which is one list of
messages, or a log of exchanges, each of which is a request's body with its response's.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import IO, Any

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from evalplatform.chat.messages import Message
from evalplatform.core.accounts.bindings import UNBOUND, Binding
from evalplatform.core.errors import Refusal, TooLarge
from evalplatform.core.text.canonical import DECODER, MAX_DEPTH, is_too_deep
from evalplatform.core.web.bodies import MAX_UPLOAD_BYTES
from trajectories.deployments import APP_ATTRIBUTES, DEFAULT_APP
from trajectories.dialects import exported_file, read_span
from trajectories.otlp import from_json
from trajectories.otlp.batches import MAX_RECORDS, SpanBatch
from trajectories.parsing import bodies
from trajectories.parsing.json_access import as_dict, as_number, first_list, first_of, text_of
from trajectories.parsing.messages import is_message, read_messages, role_of
from trajectories.parsing.steps import LoggedEvent, ParsedSpan, Span, Step
from trajectories.redaction.rules import AppRedactors, current_redactors
from trajectories.redaction.spans import RedactedBatch, redact_batch

DIALECT = exported_file.NAME
EXPORT_OPENING = b'{"resource'
MAX_LINE_BYTES = 64 * 2**20
MESSAGE_LISTS = ("traj", "history", "messages", "input")
TRANSCRIPT_SETTINGS = ["model", "tools", "temperature", "top_p", "max_tokens"]
TRANSCRIPT_SETTINGS += ["reasoning_effort", "seed", "tool_choice", "extra_body"]
ROOT_ID = f"{1:016x}"
MAX_LATENCY_SECONDS = 1e6
NO_REDACTION = AppRedactors([])
NOT_SPACE = re.compile(r"\S")


@dataclass
class ImportedFile:
    spans: list[ParsedSpan] = field(default_factory=list)
    events: list[LoggedEvent] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    """This gives, by trace id, a name for each conversation that has no id."""
    redacted: RedactedBatch | None = None


@dataclass
class FileCall:
    """A model call that was found in a file."""

    step: Step
    original: dict[str, Any]
    """This part of the file is kept as the attributes of the call's span."""


def read_parts(name: str, file: IO[bytes], binding: Binding) -> Iterator[ImportedFile]:
    """Yields a file whole. OTLP/JSON lines that are past the limits of a file are yielded one by one."""
    content = file.read(MAX_UPLOAD_BYTES + 1)
    try:
        if len(content) > MAX_UPLOAD_BYTES:
            raise TooLarge(
                _("The file is larger than %(limit)s.") % {"limit": filesizeformat(MAX_UPLOAD_BYTES)}
            )
        whole = read_file(name, content, binding, current_redactors())
    except TooLarge:
        if not (content.startswith(EXPORT_OPENING) and b"\n" in content.rstrip() and file.seekable()):
            raise
    else:
        yield whole
        return
    # The first pass only checks, so that nothing is stored of a file that has a bad line.
    for _part in _export_lines(file, binding):
        pass
    yield from _export_lines(file, binding)


def _export_lines(file: IO[bytes], binding: Binding) -> Iterator[ImportedFile]:
    file.seek(0)
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), start=1):
        try:
            if len(line) > MAX_LINE_BYTES:
                raise TooLarge(_("It is larger than %(limit)s.") % {"limit": filesizeformat(MAX_LINE_BYTES)})
            if line.strip():
                yield _read_exports(_parse_documents(line), binding, current_redactors())
        except Refusal as refusal:
            detail = _("Line %(number)d: %(cause)s") % {"number": number, "cause": refusal.detail}
            raise type(refusal)(detail, field="file") from None


def read_file(
    name: str, content: bytes, binding: Binding = UNBOUND, redactors: AppRedactors = NO_REDACTION
) -> ImportedFile:
    documents = _parse_documents(content)
    if any(isinstance(document, dict) and document.keys() & from_json.SIGNALS for document in documents):
        return _read_exports(documents, binding, redactors)
    if is_too_deep(documents, MAX_DEPTH + 1):
        raise _too_deep()
    redactor = redactors.for_apps([binding.app or DEFAULT_APP])
    conversations = _conversations_in(redactor.value(documents))
    has_several = len(conversations) > 1
    stem = redactor.text(PurePath(name).stem.removesuffix(".traj"))
    imported = ImportedFile()
    for position, conversation in enumerate(conversations, start=1):
        try:
            spans = _read_conversation(conversation, binding)
        except Refusal as refusal:
            prefix = _("Entry %(number)d: ") % {"number": position} if has_several else ""
            raise Refusal(prefix + refusal.detail, field="file") from None
        label = text_of(as_dict(conversation), "conversation_id", "session_id", "instance_id", "id")
        if not label:
            label = f"{stem}#{position}" if has_several else stem
        imported.labels[spans[0].span.trace_id] = label
        imported.spans += spans
        # Each conversation has one span besides its turns.
        turn_count = len(imported.spans) - position
        if turn_count > MAX_RECORDS:
            raise TooLarge(_("The file has more than %(limit)d turns.") % {"limit": MAX_RECORDS})
    return imported


def _too_deep() -> Refusal:
    return Refusal(_("The file is nested more than %(limit)d deep.") % {"limit": MAX_DEPTH}, field="file")


def _conversations_in(documents: list[Any]) -> list[Any]:
    records = documents
    if len(documents) == 1 and isinstance(documents[0], list):
        records = documents[0]
    if not records:
        raise Refusal(_("The file holds no messages."), field="file")
    if any(is_message(record) or _is_exchange(record) for record in records):
        # The records are the parts of a single conversation.
        return [records]
    return records


def _parse_documents(content: bytes) -> list[Any]:
    """Parses one JSON value, or several that follow one another as in JSONL."""
    documents = []
    try:
        text = content.decode(json.detect_encoding(content), "surrogatepass")
        position = 0
        while opening := NOT_SPACE.search(text, position):
            document, position = DECODER.raw_decode(text, opening.start())
            documents.append(document)
    except UnicodeDecodeError as error:
        detail = _("The file is not UTF-8 text: see byte %(place)d. Save it as UTF-8.")
        raise Refusal(detail % {"place": error.start + 1}, field="file") from None
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        detail = _("The file is not JSON or JSONL: %(cause)s")
        raise Refusal(detail % {"cause": error}, field="file") from None
    return documents


def _read_exports(documents: list[Any], binding: Binding, redactors: AppRedactors) -> ImportedFile:
    batch = SpanBatch()
    for position, document in enumerate(documents, start=1):
        if not as_dict(document).keys() & from_json.SIGNALS:
            raise Refusal(
                _("Entry %(number)d is not OTLP/JSON, as the others are.") % {"number": position},
                field="file",
            )
        try:
            from_json.read_export(document, batch)
        except Refusal as refusal:
            raise type(refusal)(refusal.detail, field="file") from None
    if batch.rejections or not batch.spans:
        raise Refusal(batch.rejection_message or _("The file holds no spans."), field="file")
    redacted = redact_batch(batch, binding, redactors)
    labels = {span.trace_id: label for span in batch.spans if (label := exported_file.label_of(span))}
    return ImportedFile([read_span(span) for span in batch.spans], batch.events, labels, redacted)


def _is_exchange(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("request"), dict)


def _read_conversation(conversation: Any, binding: Binding) -> list[ParsedSpan]:
    """Returns one trace: a root span for the whole conversation, and a span for each model call."""
    record: dict[str, Any] = {}
    if isinstance(conversation, list) and any(_is_exchange(entry) for entry in conversation):
        calls = _logged_calls(conversation)
    else:
        record = conversation if isinstance(conversation, dict) else {"messages": conversation}
        calls = _transcript_calls(record)
    if not calls:
        raise Refusal(_("There is no model call: no message has the role “assistant”."))
    # The same conversation gets the same id, so importing it twice into one app stores it once.
    encoded = json.dumps(conversation, sort_keys=True).encode()
    if binding != UNBOUND:
        encoded += json.dumps([binding.app, binding.environment]).encode()
    trace_id = hashlib.blake2b(encoded, digest_size=16).hexdigest()
    spans = [_root_span(trace_id, record)]
    for position, call in enumerate(calls, start=2):
        spans.append(_call_span(trace_id, position, call))
    return spans


def _root_span(trace_id: str, record: dict[str, Any]) -> ParsedSpan:
    # SWE-agent gives its tokens and its fee only for the whole run.
    info = as_dict(record.get("info"))
    totals = as_dict(info.get("model_stats"))
    tokens = bodies.tokens_from_counts(
        inputs=totals.get("tokens_sent"),
        outputs=totals.get("tokens_received"),
        cache_read=0,
        cache_write=0,
        reasoning=0,
    )
    # Its app is the one whose rules it was redacted by, whatever the record's own fields are called.
    details = {name: value for name, value in record.items() if name not in (*MESSAGE_LISTS, *APP_ATTRIBUTES)}
    return ParsedSpan(
        span=Span(trace_id=trace_id, span_id=ROOT_ID, name=DIALECT, attributes=details),
        step=Step("agent", DIALECT, tokens=tokens, cost_usd=as_number(totals.get("instance_cost")) or None),
        user=text_of(record, "user_id", "user"),
    )


def _call_span(trace_id: str, position: int, call: FileCall) -> ParsedSpan:
    seconds = as_number(call.original.get("latency_sec")) or 0
    seconds = min(max(seconds, 0), MAX_LATENCY_SECONDS)
    # A file has an order but no clock, so a call's position stands for its start.
    span = Span(
        trace_id=trace_id,
        span_id=f"{position:016x}",
        parent_id=ROOT_ID,
        name="chat",
        start_ns=position,
        end_ns=position + round(seconds * 1e9),
        attributes=call.original,
    )
    return ParsedSpan(span, call.step)


def _logged_calls(exchanges: list[Any]) -> list[FileCall]:
    calls = []
    # With the Responses API, the provider keeps the history, and a request only names the response before.
    history_by_response: dict[str, list[Message]] = {}
    for position, exchange in enumerate(exchanges, start=1):
        if not _is_exchange(exchange) or not exchange["request"].keys() & bodies.CONTENT_FIELDS:
            raise Refusal(_("Entry %(number)d has no “request” with messages.") % {"number": position})
        response = as_dict(exchange.get("response"))
        step = Step("call", DIALECT, model=text_of(response, "model"))
        bodies.read_request(step, exchange["request"])
        step.error = text_of(exchange, "error")
        bodies.read_response(step, response or exchange.get("response") or None)
        system = [message for message in step.messages[:1] if message.role == "system"]
        history = step.messages[len(system) :]
        previous_id = text_of(step.parameters, "previous_response_id")
        if previous_id in history_by_response:
            history = history_by_response[previous_id] + history
            step.messages = system + history
            del step.parameters["previous_response_id"]
        if step.output and response.get("id"):
            history_by_response[text_of(response, "id")] = [*history, step.output]
        calls.append(FileCall(step, exchange))
    return calls


def _transcript_calls(record: dict[str, Any]) -> list[FileCall]:
    """Takes each assistant message for a call, whose input is all the messages before it."""
    items = _transcript_items(record)
    system = bodies.system_messages(first_of(record, *bodies.SYSTEM_FIELDS))
    messages = system + read_messages(items)
    first_real_position = len(system) + _example_count(items)
    response = as_dict(record.get("response"))

    # Every call is a copy of this step, and shares its list of messages.
    template = Step("call", DIALECT, model=text_of(response, "model"), messages=messages)
    settings = {name: record[name] for name in TRANSCRIPT_SETTINGS if name in record}
    bodies.read_settings(template, settings | as_dict(record.get("kwargs")))

    positions = [position for position, message in enumerate(messages) if message.role == "assistant"]
    originals = [item for item in items if role_of(item) == "assistant"]
    if len(originals) != len(positions):
        # Some items were joined into one reply, so it is not known which item belongs to which call.
        originals = [{}] * len(positions)
    calls = []
    for position, original in zip(positions, originals, strict=True):
        if position < first_real_position:
            continue
        step = replace(
            template,
            length=position,
            output=messages[position],
            tokens=bodies.read_usage({"usage": as_dict(original.get("usage"))}),
            cost_usd=bodies.read_cost(original),
        )
        calls.append(FileCall(step, original))
    if response:
        step = replace(template, cost_usd=as_number(record.get("cost")))
        bodies.read_response(step, response)
        calls.append(FileCall(step, {"response": response, "latency_sec": record.get("latency_sec")}))
    return calls


def _transcript_items(record: dict[str, Any]) -> list[Any]:
    items = first_list(record, *MESSAGE_LISTS)
    if items is None:
        names = ", ".join(f"“{name}”" for name in MESSAGE_LISTS)
        detail = _(
            "No messages were found. Give a list of messages, a list of “request” and “response” bodies, "
            "OTLP/JSON, or an object with one of: %(names)s."
        )
        raise Refusal(detail % {"names": names})
    for position, item in enumerate(items, start=1):
        if not is_message(item):
            raise Refusal(_("Message %(number)d has no “role”.") % {"number": position})
    return items


def _example_count(items: list[Any]) -> int:
    """Counts the messages up to the end of SWE-agent's worked examples, which no model wrote."""
    end = 0
    for position, item in enumerate(items, start=1):
        if item.get("is_demo"):
            end = position
    return len(read_messages(items[:end]))
