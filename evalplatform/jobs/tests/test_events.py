import json
from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from evalplatform.jobs.events import encode, forget_old_events, locked_stream
from evalplatform.jobs.models import Event
from tests.support.threads import at_once
from tests.support.working import events


def emit(fail=False):
    with locked_stream("s") as stream:
        stream.emit("tick")
        if fail:
            raise RuntimeError


def test_numbers_have_no_gap_under_parallel_writers_or_a_rollback(transactional_db):
    at_once(6, emit)
    with suppress(RuntimeError):
        emit(fail=True)
    emit()
    assert [event["seq"] for event in events("s")] == [1, 2, 3, 4, 5, 6, 7]


def test_numbering_goes_on_after_old_events_are_forgotten(transactional_db):
    emit()
    Event.objects.update(at=timezone.now() - timedelta(hours=1))
    emit()
    forget_old_events()
    assert events("s") == [{"type": "tick", "seq": 2}]


def test_a_message_too_long_for_a_frame_keeps_its_short_fields():
    sent = json.loads(encode({"type": "item", "seq": 3, "done": 1, "items": [{"output": "长" * 400_000}]}))
    assert sent == {"type": "item", "seq": 3, "done": 1, "truncated": True}
