"""Writers of traces beside one another, beside deletions, and with batches too large for one transaction."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.db import OperationalError, connection, connections

from tests.support.traces import App, export, says, system, user
from trajectories import tasks
from trajectories.dialects import read_span
from trajectories.models import Cleanup, Content, ContentReference, StoredSpan, Trace, Trajectory, TurnChange
from trajectories.otlp import from_json
from trajectories.otlp.batches import SpanBatch
from trajectories.storage import erasing, locking, refreshing, staging, writing
from trajectories.storage.contents import ContentLoader
from trajectories.storage.erasing import erase
from trajectories.storage.writing import store_spans

POLICY = "Refunds take five working days, and go back to the card that paid. " * 30
URL = "/api/v1/trajectories/"

pytestmark = pytest.mark.django_db(transaction=True)
on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer")


def chat(name, question="Hello"):
    return App(name).converse(system(POLICY), user(question), says("No.")).spans


def store(spans, **options):
    batch = from_json.read_export(json.loads(json.dumps(export(spans))), SpanBatch())
    return store_spans([read_span(span) for span in batch.spans], **options)


def listed(api, **query):
    return sorted(row["external_id"] for row in api.get(URL, query).json()["results"])


def assert_all_is_whole():
    """Every span can be put back, all that it uses is held, and nothing is kept that nothing holds."""
    held = set(ContentReference.objects.values_list("trajectory", "content"))
    for stored in StoredSpan.objects.select_related("trace"):
        assert stored.trajectory_id == stored.trace.trajectory_id
        used = ContentLoader().load_trees(stored.summary.content_ids)
        assert {(stored.trajectory_id, pk) for pk in used} <= held
    assert set(Content.objects.values_list("pk", flat=True)) == {pk for _trajectory, pk in held}


@pytest.fixture
def in_thread():
    def closing_connection(work, *arguments):
        try:
            return work(*arguments)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(8) as threads:
        yield lambda work, *arguments: threads.submit(closing_connection, work, *arguments)


@pytest.fixture
def held_open(in_thread, monkeypatch):
    """Stops a writer of some spans just before its first commit, for as long as the block lasts."""

    @contextmanager
    def hold(spans):
        has_written = threading.Event()
        may_commit = threading.Event()
        insert_spans = writing.BatchWriter._insert_spans

        def insert_and_wait(*arguments):
            insert_spans(*arguments)
            if not has_written.is_set():
                has_written.set()
                may_commit.wait(30)

        monkeypatch.setattr(writing.BatchWriter, "_insert_spans", insert_and_wait)
        writer = in_thread(store, spans)
        assert has_written.wait(30)
        try:
            yield
            assert not writer.done()
        finally:
            may_commit.set()
        writer.result(30)

    return hold


@on_postgresql
def test_an_open_writer_holds_up_no_other_conversation_even_with_the_same_new_prompt(
    api, held_open, in_thread
):
    with held_open(chat("slow")):
        in_thread(store, chat("quick")).result(10)
        in_thread(store, chat("deleted")).result(10)
        in_thread(erase, Trajectory.objects.filter(external_id="deleted")).result(10)
        assert listed(api, q="working days") == ["quick"]
    assert listed(api, q="working days") == ["quick", "slow"]
    store(chat("later"))
    erase(Trajectory.objects.exclude(external_id="later"))
    assert listed(api, q="working days") == ["later"]
    assert_all_is_whole()


@on_postgresql
def test_a_deletion_beside_an_open_writer_takes_nothing_that_its_spans_use(api, held_open, in_thread):
    store(chat("old"))
    with held_open(chat("new")):
        assert in_thread(erase, Trajectory.objects.filter(external_id="old")).result(10) == 1
        assert not Content.objects.exists()
    assert listed(api, q="working days") == ["new"]
    assert_all_is_whole()


def test_writers_movers_and_deletions_at_once_lose_nothing(api, in_thread):
    chance = random.Random(1)
    batches = [[] for _batch in range(24)]
    for number in range(24):
        app = App()
        root = App(f"chat-{number % 3}").agent("support")
        app.trace_id = root["traceId"]
        app.call([system(POLICY), user(f"Question {number}")], says("No."), parent=root)
        app.call([system(POLICY), user(f"Question {number}?")], says("No!"), parent=root)
        for span in (root, *app.spans):
            chance.choice(batches).append(span)

    def come_and_go():
        for number in range(4):
            erase(Trajectory.objects.filter(pk__in=store(chat("brief", f"Question {number}"))))

    work = [in_thread(come_and_go), *(in_thread(store, batch) for batch in batches if batch)]
    for each in work:
        each.result(60)
    rows = api.get(URL).json()["results"]
    assert sorted((row["external_id"], row["turn_count"]) for row in rows) == [
        (f"chat-{n}", 16) for n in range(3)
    ]
    assert_all_is_whole()


@pytest.fixture
def all_batches_large(monkeypatch):
    monkeypatch.setattr(staging, "MAX_WEIGHT", 1000)
    monkeypatch.setattr(locking, "ROWS_AT_ONCE", 2)


def test_a_large_batch_shows_only_once_all_of_it_is_stored(api, all_batches_large, monkeypatch):
    store(chat("known"))
    save = staging.StagedContent.save
    seen = []

    def save_and_look(*arguments):
        save(*arguments)
        tasks.clean_up_some()
        seen.append((listed(api), StoredSpan.objects.count(), connection.in_atomic_block))

    monkeypatch.setattr(staging.StagedContent, "save", save_and_look)
    store(chat("known", "Tariffs?") + chat("first", "Tariffs?") + chat("second"))
    assert seen == [(["known"], 1, False)]
    assert listed(api, q="tariffs") == ["first", "known"]
    assert not Cleanup.objects.exists()
    assert_all_is_whole()


def test_a_large_batch_that_fails_at_the_end_leaves_nothing(api, all_batches_large, monkeypatch):
    store(chat("known"))
    content_count = Content.objects.count()

    def fail(*arguments):
        raise OperationalError("database or disk is full")

    monkeypatch.setattr(writing.BatchWriter, "_insert_spans", fail)
    with pytest.raises(OperationalError):
        store(chat("known", "Tariffs?") + chat("new", "Tariffs?"))
    assert listed(api) == ["known"]
    tasks.clean_up_some()
    assert (Trajectory.objects.count(), Content.objects.count()) == (1, content_count)
    assert listed(api, q="tariffs") == []


def test_a_large_batch_starts_over_if_its_conversation_is_deleted_half_way(
    api, all_batches_large, monkeypatch
):
    store(chat("known"))
    save = staging.StagedContent.save

    def save_and_delete(*arguments):
        monkeypatch.setattr(staging.StagedContent, "save", save)
        save(*arguments)
        erase(Trajectory.objects.all())

    monkeypatch.setattr(staging.StagedContent, "save", save_and_delete)
    store(chat("known", "Tariffs?"))
    assert [row["turn_count"] for row in api.get(URL, {"q": "tariffs"}).json()["results"]] == [1]
    assert_all_is_whole()


def test_a_deletion_that_is_cut_short_is_hidden_at_once_and_finished_later(api, monkeypatch):
    spans = chat("long")
    (pk,) = store(spans)
    monkeypatch.setattr(erasing, "delete_hidden", lambda ids, deadline: None)
    monkeypatch.setattr(erasing, "clean_up", lambda deadline: None)
    assert api.delete(f"{URL}{pk}/").status_code == 204
    assert (listed(api), api.get(f"{URL}{pk}/").status_code) == ([], 404)
    assert TurnChange.objects.filter(trajectory_id=pk).latest("pk").from_turn == 1

    (new_pk,) = store(spans)
    monkeypatch.setattr(tasks, "MAX_ERASING_SECONDS", 60)
    tasks.clean_up_some()
    assert list(Trajectory.objects.values_list("pk", flat=True)) == [new_pk] != [pk]
    assert (Trace.objects.count(), listed(api, q="working days")) == (1, ["long"])
    assert_all_is_whole()


def test_a_replaced_span_keeps_its_id_and_gives_up_its_old_words(api):
    (span,) = chat("talk", "My password is hunter2")
    store([span])
    span_id = StoredSpan.objects.get().pk
    store([{**span, "attributes": chat("talk", "My password is hidden")[0]["attributes"]}], replace=True)
    tasks.clean_up_some()
    assert StoredSpan.objects.get().pk == span_id
    assert (listed(api, q="hunter2"), listed(api, q="hidden")) == ([], ["talk"])
    assert_all_is_whole()


def test_a_trajectory_counts_as_imported_until_an_app_sends_it_a_span():
    store(chat("talk"), is_imported=True)
    assert Trajectory.objects.get().is_imported
    store(chat("talk"))
    store(chat("talk"), is_imported=True)
    assert not Trajectory.objects.get().is_imported


def test_spans_that_cannot_be_assembled_are_listed_and_hold_up_no_others(api, monkeypatch):
    assemble = refreshing.assemble
    monkeypatch.setattr(
        refreshing, "assemble", lambda nodes, contents: assemble(nodes, len(nodes) == 1 and contents)
    )
    store(chat("odd") + chat("odd", "Again") + chat("plain"))
    rows = api.get(URL).json()["results"]
    counts = {row["external_id"]: (row["span_count"], row["turn_count"]) for row in rows}
    assert counts == {"odd": (2, 0), "plain": (1, 1)}


def test_the_list_shows_what_it_has_while_the_database_takes_no_writes(api, monkeypatch):
    store(chat("assembled"))

    def fail(assembled):
        raise OperationalError("database or disk is full")

    monkeypatch.setattr(refreshing, "_save", fail)
    store(chat("waiting"))
    assert listed(api) == ["assembled"]
