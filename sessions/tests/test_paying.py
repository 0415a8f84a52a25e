"""Tests who pays for a call, and which calls are not made twice."""

import csv
import io
from collections import Counter
from decimal import Decimal

import pytest

from evalplatform.gateway.models import LanguageModel
from evalplatform.usage.models import LedgerEntry
from tests.support.mock_provider import Responds, Says, verdict
from tests.support.working import events, replay, resume_paused_work, work


@pytest.fixture(autouse=True)
def judges_answer(mock):
    mock.script("gemini-judge", verdict(4))
    mock.script("deepseek-judge", verdict(6))


def paid_by(name):
    return Counter(LedgerEntry.objects.filter(user__username=name).values_list("model", flat=True))


def deactivate(code):
    LanguageModel.objects.filter(code=code).update(is_active=False)


def test_a_retry_waits_for_the_budget_of_whoever_pressed(api, api_as, start, mock):
    mock.script("gpt-a", Responds(400))
    path = start(judges=["gemini-judge"])
    work()
    mock.script("gpt-a", Says())
    mei = api_as("engineer", "mei")
    budget = api.post("/api/v1/budgets/", {"limit": "0", "period": "day", "user": "mei"}).json()
    mei.post(path + "retry/")
    work()
    resume_paused_work()
    work()
    assert "budget for mei" in api.get(path).json()["paused_reason"]
    assert len(mock.calls_to("gpt-a")) == 4
    api.delete(f"/api/v1/budgets/{budget['id']}/")
    resume_paused_work()
    work()
    assert paid_by("mei") == {"gpt-a": 4, "gemini-judge": 4}


def test_a_judge_added_before_the_answers_arrive_is_paid_by_whoever_added_it(api_as, submit):
    session = submit(judges=["gemini-judge"])
    both = {"judges": ["gemini-judge", "deepseek-judge"]}
    api_as("engineer", "mei").post(session.path + "rescore/", both)
    work()
    assert paid_by("mei") == {"deepseek-judge": 2}
    assert paid_by("admin") == {"gpt-a": 1, "claude-b": 1, "gemini-judge": 2}


@pytest.fixture(params=["comparison", "batch"])
def judged(request, submit, start):
    """Returns the path of two answers, which one judge has scored."""
    if request.param == "batch":
        path = start("question\nWhy?\n", judges=["gemini-judge"])
    else:
        path = submit(judges=["gemini-judge"]).path
    work()
    return path


def test_a_second_judge_does_not_pay_the_first_again(api, judged):
    api.post(judged + "rescore/", {"judges": ["gemini-judge", "deepseek-judge"]})
    work()
    assert (paid_by("admin")["gemini-judge"], paid_by("admin")["deepseek-judge"]) == (2, 2)


def test_a_judge_that_is_named_alone_is_asked_again(api, judged):
    api.post(judged + "rescore/", {"judges": ["gemini-judge"]})
    work()
    assert paid_by("admin")["gemini-judge"] == 4


def test_a_judge_that_missed_an_answer_is_asked_for_that_one_only(api, judged, mock):
    mock.script("deepseek-judge", Responds(401), verdict(6))
    for _press in range(2):
        api.post(judged + "rescore/", {"judges": ["deepseek-judge"]})
        work()
    assert paid_by("admin")["deepseek-judge"] == 3


def test_cancelling_a_rescore_leaves_it_done(api, judged):
    assert api.post(judged + "rescore/", {"judges": ["deepseek-judge"]}).json()["status"] == "running"
    assert api.post(judged + "cancel/").json()["status"] == "done"
    work()
    assert "deepseek-judge" not in paid_by("admin")


def test_cancelling_the_first_judging_cuts_a_comparison_short(api, submit):
    api.post("/api/v1/budgets/", {"limit": "0", "period": "day", "model": "gemini-judge"})
    session = submit(judges=["gemini-judge"])
    work()
    assert session.post("cancel/").json()["status"] == "cancelled"


def test_an_inactive_judge_does_not_block_a_retry(submit, mock):
    mock.script("gpt-a", Responds(400), Says())
    session = submit(judges=["gemini-judge", "deepseek-judge"])
    work()
    deactivate("gemini-judge")
    assert session.post(session.answer_path(0) + "retry/").status_code == 202
    work()
    assert [score["judge"] for score in session.answer(0)["scores"]] == ["deepseek-judge"]


def test_a_batch_retries_all_but_what_an_inactive_model_or_judge_failed_at(api, start, mock):
    for code in ("gpt-a", "claude-b", "gemini-judge"):
        mock.script(code, Responds(401), Says())
    path = start("question\nWhy?\n", models=["gpt-a", "claude-b", "qwen-c"], judges=["gemini-judge"])
    work()
    deactivate("claude-b")
    deactivate("gemini-judge")
    assert api.post(path + "retry/").status_code == 202
    work()
    assert paid_by("admin") == {"gpt-a": 2, "claude-b": 1, "qwen-c": 1, "gemini-judge": 1}
    assert "“claude-b” is not active" in api.post(path + "retry/").json()["detail"]


def test_a_removed_judge_is_asked_no_more_and_its_scores_stay(api, judged, mock):
    first = api.get(judged).json()
    api.post(judged + "rescore/", {"judges": ["deepseek-judge"]})
    for judge in ("deepseek-judge", "gemini-judge"):
        state = api.post(judged + "remove-judge/", {"judge": judge}).json()
    work()
    assert (state["status"], state["judges"], mock.calls_to("deepseek-judge")) == ("done", [], [])
    assert "not one of its judges" in api.post(judged + "remove-judge/", {"judge": judge}).json()["detail"]
    kind, pk = judged.split("/")[3:5]
    assert replay(first, events(f"{kind}.{pk}", after=first["seq"])) == state
    if kind == "batches":
        summary = api.get(judged + "summary/").json()
        assert (summary["judge_failures"], summary["models"][0]["mean_score"]) == ([], 4)
    else:
        assert state["items"][0]["score"] == 4


def test_a_draft_starts_once_its_inactive_judge_is_removed(api, upload):
    path = f"/api/v1/batches/{upload(judges=['gemini-judge']).json()['id']}/"
    deactivate("gemini-judge")
    assert "“gemini-judge” is not active" in api.post(path + "start/").json()["detail"]
    state = api.post(path + "remove-judge/", {"judge": "gemini-judge"}).json()
    assert (state["status"], state["estimate"]) == ("draft", upload().json()["estimate"])
    assert api.post(path + "start/").status_code == 202


def test_a_batchs_two_exports_agree_after_a_failure_that_was_billed(api, start, mock, provider):
    provider.max_retries = 0
    provider.save()
    mock.script("gpt-a", Says(ending="network_error"), Responds(400), Says())
    path = start("question\nWhy?\nHow?\n")
    work()
    api.post(path + "retry/")
    work()

    def totals(table):
        text = api.get(f"{path}export/?table={table}").getvalue().decode("utf-8-sig")
        sums = Counter()
        for row in csv.DictReader(io.StringIO(text)):
            for name in ("fee", "input_tokens", "output_tokens", "unknown_cost_calls"):
                sums[row["model"], name] += Decimal(row[name] or 0)
        return sums

    assert totals("answers") == totals("summary")
    assert totals("answers")["gpt-a", "fee"] == Decimal("0.0012")
    assert totals("answers")["gpt-a", "unknown_cost_calls"] == 1
