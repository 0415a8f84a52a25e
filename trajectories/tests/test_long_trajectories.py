"""A long trajectory is assembled in segments. The tests make those tiny, so that short ones have many."""

import json
import math
import random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.traces import App, asks, export, result, says, system, user
from trajectories import tasks
from trajectories.assembly.turns import assemble
from trajectories.costs import TracePrices
from trajectories.dialects import read_span
from trajectories.models import (
    Content,
    ContentReference,
    Facet,
    OutlineSegment,
    StoredSpan,
    Trajectory,
    TurnChange,
)
from trajectories.otlp import from_json
from trajectories.otlp.batches import SpanBatch
from trajectories.selectors import index
from trajectories.storage import handing_over, moving, nodes, refreshing, segmenting, ties
from trajectories.storage.cleaning_up import clean_up
from trajectories.storage.contents import ContentLoader
from trajectories.storage.refreshing import refresh_stale
from trajectories.storage.summarising import summarise
from trajectories.storage.writing import store_spans

URL = "/api/v1/trajectories/"
POLICY = system("You are the shop's assistant.")


@pytest.fixture(autouse=True)
def tiny_segments(monkeypatch):
    monkeypatch.setattr(segmenting, "MAX_WHOLE_SPANS", 20)
    monkeypatch.setattr(segmenting, "MEAN_SPANS", 8)
    monkeypatch.setattr(segmenting, "SCANNED_AT_ONCE", 7)
    monkeypatch.setattr(nodes, "MARGIN", 12)
    monkeypatch.setattr(nodes, "SMALL_TRACE", 15)


def add_exchange(app, chance, history, parent):
    """Adds a question and its answer, with a tool between them that may fail, or have been called before."""
    number = len(app.spans)
    history.append(user(f"Question {number}"))
    if chance.random() < 0.2:
        del history[1:-1]
    more = {"user.id": f"user-{chance.randrange(30)}"}
    if chance.random() < 0.3:
        app.retrieval(f"query {number}", chance.choice([{}, {"a": "A text"}]), parent=parent)
    if chance.random() < 0.7:
        arguments = {"order": chance.randrange(12)}
        call_id = f"call-{number}"
        request = asks("orders", arguments, call_id)
        app.call(history, request, parent=parent, more=more)
        error = "Error: closed" if chance.random() < 0.2 else None
        tool = app.tool("orders", arguments, error or "ok", call_id=call_id, parent=parent, error=error)
        if chance.random() < 0.2:
            app.call([system("Check the order."), user(f"Order {number}")], says(f"{number}!"), parent=tool)
        history += [request, result(error or "ok", call_id)]
    answer = says(f"Answer {number}")
    app.call(history, answer, parent=parent, model=chance.choice(["gpt-4o", "gpt-a"]), more=more)
    history.append(answer)


def endless(seed, *, exchanges=30, is_one_trace=False, name="endless"):
    chance = random.Random(seed)
    app = App(name)
    history = [POLICY]
    root = None
    for _number in range(exchanges):
        if root is None or not is_one_trace:
            app.next_trace()
            root = app.agent("support")
        add_exchange(app, chance, history, root)
    return app


def assert_equals_whole_assembly(pk):
    refresh_stale()
    trajectory = Trajectory.objects.get(pk=pk)
    all_nodes = nodes.nodes_of(trajectory.spans.all())
    contents = ContentLoader()
    whole = assemble(all_nodes, contents)
    assert not trajectory.is_stale
    assert list(trajectory.outline.turns) == whole.turns
    assert TracePrices().total(trajectory.outline) == TracePrices().total(whole)
    summary = summarise(whole.turns, all_nodes, contents, nodes.releases_of(all_nodes))
    columns = summary.columns(trajectory.received_at)
    assert {name: getattr(trajectory, name) for name in columns} == columns
    assert set(Facet.objects.filter(trajectory=pk).values_list("kind", "value")) == summary.facets()
    return trajectory


@pytest.mark.parametrize("is_one_trace", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_any_order_and_batching_gives_what_whole_assembly_gives(send, seed, is_one_trace):
    chance = random.Random(seed)
    spans = endless(seed, is_one_trace=is_one_trace).spans
    # Some spans come a little late, and some, the first root among them, after all the others.
    delays = [chance.choice([0, 0, 0, 10, 1000]) * chance.random() for _span in spans]
    delays[0] = 2000
    order = sorted(range(len(spans)), key=lambda position: position + delays[position])
    followed = []
    while order:
        size = chance.randint(1, 15)
        batch, order = order[:size], order[size:]
        pk = send([spans[position] for position in batch]).pk
        refresh_stale(seconds=chance.choice([0, 60]))
        # A follower that reads only what is announced stays in step.
        if changes := list(TurnChange.objects.values_list("from_turn", flat=True)):
            followed[min(changes) - 1 :] = Trajectory.objects.get(pk=pk).outline.turns[min(changes) - 1 :]
            TurnChange.objects.all().delete()
        assert followed == list(Trajectory.objects.get(pk=pk).outline.turns)
    trajectory = assert_equals_whole_assembly(pk)
    assert trajectory.segments.count() > 3
    assert len(trajectory.summary["marks"]) >= 3


def test_an_agent_goes_on_from_its_last_call_however_long_its_sub_agent_works(send):
    app = App("delegating")
    question = [POLICY, user("Research this")]
    request = asks("research")
    app.call(question, request)
    tool = app.tool("research", returned="Done")
    for number in range(80):
        app.call([system("You search."), user(f"Source {number}")], says(f"Note {number}"), parent=tool)
    app.call([*question, request, result("Done")], asks("research"))
    trajectory = send(app)
    assert trajectory.turn(82)["previous"] == 1
    assert trajectory.turn(82)["tool_calls"][0]["repeats_turn"] == 1
    assert trajectory.turn(1)["tool_calls"][0]["result"]["text"]["preview"] == "Done"


def test_interleaved_traces_keep_their_own_tools(send):
    app = App("busy")
    traces = []
    for number in range(40):
        app.next_trace()
        traces.append(app.trace_id)
        app.call([POLICY, user(f"Order {number}?")], asks("orders", {"order": number}, f"call-{number}"))
    trajectory = send(app)
    for number, app.trace_id in enumerate(traces):
        app.tool(
            "orders", {"order": number}, call_id=f"call-{number}", error="closed" if number == 3 else None
        )
    send(app.spans[40:])
    assert trajectory.marks == {4: ["tool_error"]}


def test_appending_and_opening_the_last_turn_read_only_the_end(api, send, monkeypatch):
    app = endless(1, exchanges=120)
    trajectory = send(app.spans[:-3])
    refresh_stale()
    before = set(OutlineSegment.objects.values_list("pk", flat=True))
    send(app.spans[-3:])
    turn_count = api.get(URL).json()["results"][0]["turn_count"]
    assert len(before) > 25
    assert 0 < len(before - set(OutlineSegment.objects.values_list("pk", flat=True))) < 8
    assert TurnChange.objects.latest("pk").from_turn > turn_count - 5
    with CaptureQueriesContext(connection) as queries:
        assert trajectory.turn(turn_count)["number"] == turn_count
    assert len([query for query in queries if 'segment"."packed_outline' in query["sql"]]) < 12


def test_a_list_assembles_only_for_so_long_and_the_periodic_task_does_the_rest(api, monkeypatch):
    monkeypatch.setattr(refreshing, "READER_SECONDS", 0)
    monkeypatch.setattr("trajectories.storage.writing.refresh_written", lambda *ids, **options: None)
    api.post("/v1/traces", json.dumps(export(endless(2).spans)), content_type="application/json")
    assert api.get(URL).json()["count"] == 0
    monkeypatch.setattr(tasks, "MAX_REFRESHING_SECONDS", 60)
    tasks.refresh_some_stale()
    assert api.get(URL).json()["results"][0]["span_count"] == StoredSpan.objects.count()


def post(api, spans):
    assert (
        api.post("/v1/traces", json.dumps(export(spans)), content_type="application/json").status_code == 200
    )


@pytest.fixture
def supervised(monkeypatch):
    """A writer leaves all that it can to the supervisor, whose tasks the test then calls."""
    for summons in (refreshing.assembly_summons, handing_over.handover_summons):
        monkeypatch.setattr(summons, "send", lambda: True)


def test_a_pass_that_runs_behind_a_writer_does_not_leave_its_work_to_be_done_again(api, supervised):
    spans = endless(7, exchanges=120).spans
    post(api, spans[:100])
    pk = Trajectory.objects.get().pk
    segmenting.make_long(pk)
    for start in range(100, len(spans), 100):
        segmenting.SegmentAssembler(pk).run(deadline=0)
        post(api, spans[start : start + 100])
    while Trajectory.objects.get().span_count < len(spans):
        segmenting.SegmentAssembler(pk).run(deadline=0)
    first_made = set(OutlineSegment.objects.values_list("pk", flat=True))
    trajectory = assert_equals_whole_assembly(pk)
    assert len(first_made) > 25
    assert trajectory.segments.exclude(pk__in=first_made).count() < 5


def test_spans_with_one_start_time_are_divided_in_the_order_of_their_arrival(send, monkeypatch, admin_client):
    monkeypatch.setattr(ties, "MAX_TIED", 20)
    monkeypatch.setattr(ties, "SPANS_IN_A_NANOSECOND", 2)
    app = App("no clock")
    for number in range(200):
        app.next_trace()
        call = app.call([POLICY, user(f"Question {number}")], says(f"Answer {number}"))
        call["startTimeUnixNano"] = app.spans[0]["startTimeUnixNano"]
    for start in range(0, 200, 50):
        trajectory = send(app.spans[start : start + 50])
    stored = assert_equals_whole_assembly(trajectory.pk)
    assert stored.turn_count == 200
    assert max(stored.segments.values_list("turn_count", flat=True)) < 100
    last = trajectory.turn(200)
    assert last["output"]["text"]["preview"] in ("Answer 198", "Answer 199")
    assert admin_client.get(f"/admin/trajectories/trajectory/spans/{last['id']}/").url.endswith("/turns/200/")
    assert {span.summary.start_ns for span in StoredSpan.objects.all()} == {int(call["startTimeUnixNano"])}


@pytest.fixture
def moved_trace(api, send, monkeypatch):
    """A long lone trace has just been named as part of a conversation, and its spans have yet to follow."""
    monkeypatch.setattr(moving, "MAX_MOVED_AT_ONCE", 20)
    monkeypatch.setattr(handing_over, "SPANS_AT_ONCE", 30)
    conversation = send(App("shop").converse(POLICY, user("Hello"), says("Hello!")))
    lone = endless(8, is_one_trace=True, name=None)
    send(lone)
    naming = App("shop")
    naming.trace_id = lone.trace_id
    naming.span("request")
    monkeypatch.setattr(handing_over.handover_summons, "send", lambda: True)
    post(api, naming.spans)
    assert StoredSpan.objects.exclude(trajectory=conversation.pk).count() == len(lone.spans)
    return conversation, lone


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_long_trace_joins_a_conversation_a_few_spans_at_a_time(api, moved_trace, is_replaced):
    conversation, lone = moved_trace
    span_count = StoredSpan.objects.count()
    assert not handing_over.hand_over_spans(deadline=0)
    assert StoredSpan.objects.exclude(trajectory=conversation.pk).count() == len(lone.spans) - 30
    if is_replaced:
        batch = from_json.read_export(export(lone.spans[-40:]), SpanBatch())
        store_spans([read_span(span) for span in batch.spans], replace=True)
    refresh_stale()
    clean_up(math.inf)
    assert assert_equals_whole_assembly(conversation.pk).span_count == span_count
    assert Trajectory.objects.count() == 1
    held = set(ContentReference.objects.values_list("content", flat=True))
    for stored in StoredSpan.objects.all():
        assert ContentLoader().load_trees(stored.summary.content_ids) <= held


def test_deleting_a_conversation_takes_the_spans_that_are_on_their_way_to_it(api, moved_trace):
    conversation, _lone = moved_trace
    assert api.delete(conversation.url).status_code == 204
    assert not any(model.objects.exists() for model in (Content, StoredSpan, Trajectory))


def test_a_span_leads_to_its_turn_in_any_segment(send, admin_client):
    trajectory = send(endless(3))
    span_id = trajectory.turn(33)["id"]
    assert admin_client.get(f"/admin/trajectories/trajectory/spans/{span_id}/").url.endswith("/turns/33/")


def test_traces_that_leave_take_their_turns_and_their_words_along(api, send):
    app = endless(4, exchanges=12)
    trajectory = send(app)
    roots = [span for span in app.spans if not span["parentSpanId"]]
    for count in (1, 10):
        outer = App("elsewhere", start_ns=10**18)
        for root in roots[-count:]:
            outer.trace_id = root["traceId"]
            outer.span("request")
        other = send(outer)
        assert_equals_whole_assembly(other.pk)
        is_long = assert_equals_whole_assembly(trajectory.pk).has_segments
        assert is_long == (count == 1)
    tasks.clean_up_some()
    last_answer = other.turn(other.get()["turn_count"])["output"]["text"]["preview"]
    assert [row["id"] for row in api.get(URL, {"q": last_answer}).json()["results"]] == [other.pk]
    for each in (trajectory, other):
        assert api.delete(each.url).status_code == 204
    assert not any(
        model.objects.exists() for model in (Content, ContentReference, OutlineSegment, Trajectory)
    )


def test_the_index_lists_a_part_and_names_the_marks_beyond_it(send, monkeypatch):
    monkeypatch.setattr(index, "TURNS_IN_A_PART", 10)
    trajectory = send(endless(5))
    every_turn = trajectory.get()["turns"]
    marked = [turn["number"] for turn in every_turn if turn["marks"]]
    part = trajectory.get(around=25)
    assert part["turns"] == every_turn[20:30]
    assert part["marked_before"] == max(number for number in marked if number <= 20)
    assert part["marked_after"] == min(number for number in marked if number > 30)
    assert marked[0] in [turn["number"] for turn in trajectory.get(around=0)["turns"]]
    assert trajectory.get(around=9999)["turns"][-1] == every_turn[-1]


def test_the_waterfall_of_a_turn_in_an_endless_trace_has_the_spans_around_it(send, monkeypatch):
    monkeypatch.setattr("trajectories.selectors.spans.MAX_WHOLE_SPANS", 20)
    monkeypatch.setattr("trajectories.selectors.spans.TURNS_AROUND", 1)
    trajectory = send(endless(6, is_one_trace=True))
    rows = trajectory.get("spans/", turn=30)["results"]
    assert len(rows) < StoredSpan.objects.count() / 2
    assert (rows[0]["name"], rows[0]["depth"]) == ("invoke_agent support", 0)
    assert 30 in [row["turn"] for row in rows]
