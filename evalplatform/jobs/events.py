"""The progress log: numbered events, each written in the transaction of the change that it reports."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone, translation

from evalplatform.core.text.phrases import STORED_LANGUAGE, has_phrase, translated
from evalplatform.jobs.models import Event, Stream

# Daphne closes a socket on a message over 1 MiB.
MAX_BODY_BYTES = 900_000
SHORT_FIELD_LENGTH = 1000
# A subscription starts from a snapshot, so an event matters only until the pollers have passed it.
KEEP_EVENTS = timedelta(minutes=10)
UNLOCKED_READS = 2


@dataclass(frozen=True)
class EventBody:
    """An event or a snapshot as JSON. It is encoded once, however many sockets get it."""

    english: str
    translations: dict[str, str] = field(hash=False)

    @classmethod
    def of(cls, message: dict[str, Any]) -> "EventBody":
        if not has_phrase(message):
            return cls(encode(message), {})
        bodies = {}
        for language, _name in settings.LANGUAGES:
            with translation.override(language):
                bodies[language] = encode(translated(message))
        return cls(bodies.pop(STORED_LANGUAGE), bodies)

    def in_language(self, language: str) -> str:
        return self.translations.get(language, self.english)


class LockedStream:
    """A stream whose counter this transaction has locked, so that it may emit events."""

    def __init__(self, name: str, seq: int) -> None:
        self.name = name
        self.seq = seq

    def emit(self, type: str, **fields: Any) -> None:
        self.seq += 1
        Stream.objects.filter(pk=self.name).update(seq=self.seq)
        body = EventBody.of({"type": type, "seq": self.seq, **fields})
        Event.objects.create(
            stream=self.name, seq=self.seq, body=body.english, translations=body.translations
        )


@contextmanager
def locked_stream(name: str) -> Iterator[LockedStream]:
    """Opens a transaction in which nobody else changes what the stream reports on."""
    with transaction.atomic(savepoint=False):
        stream, _created = Stream.objects.select_for_update().get_or_create(pk=name)
        yield LockedStream(name, stream.seq)


def last_seq(name: str) -> int:
    return Stream.objects.filter(pk=name).values_list("seq", flat=True).first() or 0


def read_with_seq(name: str, read: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Returns the state that `read` gives, with the `seq` of the last event that it includes.

    It locks the stream only if writers keep interrupting.
    """
    for _ in range(UNLOCKED_READS):
        seq = last_seq(name)
        state = read()
        if last_seq(name) == seq:
            return {**state, "seq": seq}
    with locked_stream(name) as stream:
        return {**read(), "seq": stream.seq}


def encode(message: dict[str, Any]) -> str:
    """A message too long for a frame keeps its short fields, and tells the client to fetch the rest."""
    body = json.dumps(message, ensure_ascii=False)
    if len(body.encode()) <= MAX_BODY_BYTES:
        return body
    short = {name: value for name, value in message.items() if len(json.dumps(value)) < SHORT_FIELD_LENGTH}
    return json.dumps({**short, "truncated": True}, ensure_ascii=False)


def blank_events(name: str) -> None:
    """Empties a stream's stored events. A client that has yet to get one then fetches the state instead."""
    with locked_stream(name):
        for pk, seq, body in Event.objects.filter(stream=name).values_list("pk", "seq", "body"):
            empty = {"type": json.loads(body)["type"], "seq": seq, "truncated": True}
            Event.objects.filter(pk=pk).update(body=encode(empty), translations={})


def forget_old_events() -> None:
    old = Event.objects.filter(at__lt=timezone.now() - KEEP_EVENTS)
    # Looking first spares SQLite's write lock.
    if old.exists():
        old.delete()
