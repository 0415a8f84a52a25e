import threading

from evalplatform.gateway.models import Provider, Slot
from evalplatform.jobs import lanes
from evalplatform.jobs.events import last_seq
from evalplatform.usage.models import LedgerEntry
from evalsets.models import Run
from evalsets.running.run_state import stream_name
from tests.support.mock_provider import verdict
from tests.support.waiting import eventually
from tests.support.working import working

CASES = 20


def test_scores_that_end_together_are_stored_together_and_each_keeps_its_own_verdict(team, mock):
    Provider.objects.update(max_concurrency=CASES)
    for number in range(CASES):
        team.add(f"worth {number % 5 + 1} points, case {number}", "Hello")
    team.ask("patch", team.path, judge="gemini-judge")
    gate = threading.Event()

    def judge(request, body):
        points = body["messages"][-1]["content"].partition("worth ")[2][0]
        return verdict(int(points), gate=gate)(request, body)

    mock.script("gemini-judge", judge)
    run = team.start()
    with working(lanes.BULK):
        eventually(lambda: len(mock.calls_to("gemini-judge")) == CASES)
        events_before = last_seq(stream_name(run["id"]))
        gate.set()
        eventually(lambda: Run.objects.get().status == "done")

    assert last_seq(stream_name(run["id"])) - events_before < CASES
    values = Run.objects.get().scores.order_by("subject_id").values_list("value", flat=True)
    assert list(values) == [number % 5 + 1 for number in range(CASES)]
    assert Run.objects.get().mean_score == 3
    assert LedgerEntry.objects.filter(source="judge", outcome="ok").count() == CASES
    assert not Slot.objects.exists()
