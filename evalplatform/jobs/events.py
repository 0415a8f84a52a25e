"""The progress log: numbered events, each written in the transaction of the change that it reports."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from evalplatform.jobs.models import Event, Stream

# Daphne closes a socket on a message over 1 MiB.
MAX_BODY_BYTES = 900_000
# A subscription starts from a snapshot, so an event matters only until the pollers have passed it.
KEEP_EVENTS = timedelta(minutes=10)
UNLOCKED_READS = 2


class LockedStream:
    def __init__(self, name: str, seq: int) -> None:
        self.name = name
        self.seq = seq

    def emit(self, type: str, **fields: Any) -> None:
        self.seq += 1
        Stream.objects.filter(pk=self.name).update(seq=self.seq)
        Event.objects.create(
            stream=self.name, seq=self.seq, body=encode({"type": type, "seq": self.seq, **fields})
        )


@contextmanager
def locked_stream(name: str) -> Iterator[LockedStream]:
    """A transaction in which nobody else changes what the stream reports on."""
    with transaction.atomic(savepoint=False):
        stream, _ = Stream.objects.select_for_update().get_or_create(pk=name)
        yield LockedStream(name, stream.seq)


def last_seq(name: str) -> int:
    return Stream.objects.filter(pk=name).values_list("seq", flat=True).first() or 0


def read_with_seq(name: str, read: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """State, with the `seq` of the last event that it includes. Locks only if writers keep interrupting."""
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
    short = {name: value for name, value in message.items() if len(json.dumps(value)) < 1000}
    return json.dumps({**short, "truncated": True}, ensure_ascii=False)


def forget_old_events() -> None:
    old = Event.objects.filter(at__lt=timezone.now() - KEEP_EVENTS)
    if old.exists():
        old.delete()
