import io
import json
from datetime import timedelta

from django.db.models import F

from evalplatform.core.models import AuditEntry
from monitoring.counting import occurrences
from monitoring.models import Problem
from tests.support.production import PROMPT, app_at, chat, tool_run
from tests.support.traces import asks, export, result, says, user

LATER = timedelta(seconds=-5)


def titles(production, **query):
    return {row["title"]: (row["occurrences"], row["conversations"]) for row in production.problems(**query)}


def import_file(production, content):
    file = io.BytesIO(json.dumps(content).encode())
    file.name = "log.json"
    response = production.api.post("/api/v1/trajectories/import/", {"file": file}, format="multipart")
    assert response.status_code == 201, response.content


def test_failures_with_one_cause_are_one_problem(production):
    failing = app_at("down")
    failing.call([user("Hello?")], error="RateLimitError: try again in 20s")
    failing.call([user("Hello?")], error="RateLimitError: try again in 3s")
    empty = app_at("empty")
    empty.retrieval("warranty", {})
    empty.call([user("Is there a warranty?")], says("I do not know."))
    production.send(
        tool_run("a", "Error: order A-1 is closed"),
        tool_run("b", {"error": "order B-22 is closed"}),
        tool_run("c", "错误：订单A1不存在"),
        tool_run("d", "Error: order A-1 is closed", tool="cancel"),
        tool_run("fine", {"state": "refunded"}),
        failing,
        empty,
    )
    production.send(tool_run("a", "Error: order A-1 is closed"), environment="staging")

    assert titles(production, environment="production") == {
        "refund failed: order * is closed": (2, 2),
        "refund failed: 订单*不存在": (1, 1),
        "cancel failed: order * is closed": (1, 1),
        "Model error: RateLimitError: try again in *": (2, 1),
        "help-centre found nothing": (1, 1),
    }
    assert titles(production, environment="staging") == {"refund failed: order * is closed": (1, 1)}
    assert production.problems(ordering="-conversations", kind="tool_error")[0]["conversations"] == 2


def test_a_loop_is_a_problem_and_a_retry_that_works_is_not(production):
    def twice(name, tool, first):
        messages = [
            PROMPT,
            user("Go."),
            asks(tool),
            result(first),
            asks(tool, call_id="c2"),
            result("ok", "c2"),
        ]
        return app_at(name).converse(*messages, says("Done."))

    production.send(twice("loop", "stock", "ok"), twice("retry", "refund", "Error: busy"))
    assert titles(production, kind="repeated_call") == {
        "stock was called again with the same arguments": (1, 1)
    }


def test_a_tool_that_hands_on_an_empty_retrieval_is_not_a_second_problem(production):
    app = app_at("a")
    app.call([user("Warranty?")], asks("search"))
    app.retrieval("warranty", {}, parent=app.tool("search", returned=[]))
    production.send(app)
    assert titles(production) == {"help-centre found nothing": (1, 1)}


def test_a_problem_shows_what_it_occurs_under_and_leads_to_its_turns(production):
    production.send(chat("good", prompt_version="support@1"), chat("good too", prompt_version="support@2"))
    first = tool_run("a", "Error: closed", prompt_version="support@2", end_user="ann", ago=timedelta(days=5))
    second = tool_run("b", "Error: closed", prompt_version="support@2", end_user="ann")
    production.send(first, second, release="1.4")

    problem = production.problem()
    assert (problem["conversations"], problem["end_users"]) == (2, 1)
    assert [tuple(share.values()) for share in problem["occurs_under"]] == [
        ("prompt_version", "support@2", 2, 3),
        ("model", "gpt-a", 2, 4),
        ("release", "1.4", 2, 2),
    ]
    assert [step["conversations"] for step in problem["trend"] if step["occurrences"]] == [1, 1]
    latest, earliest = production.get(f"problems/{problem['id']}/occurrences/")["results"]
    assert (earliest["at"], latest["at"]) == (problem["first_seen_at"], problem["last_seen_at"])
    assert latest["url"].endswith(f"/{latest['trajectory']}/turns/1/")
    assert [row["external_id"] for row in production.listed_at(problem["conversations_url"])] == ["b", "a"]


def test_each_kind_of_negative_feedback_is_a_problem_until_it_is_taken_back(production):
    early = tool_run("early", "ok")
    production.call(
        "post", "scores/", 201, name="helpful", value=False, trace_id=early.trace_id, comment="Rude"
    )
    production.send(early, chat("b"), chat("c"))
    production.call("post", "scores/", 201, name="helpful", value=False, external_id="b", id="b")
    production.call("post", "scores/", 201, name="helpful", value=True, external_id="c")
    production.call("post", "scores/", 201, name="rating", value="差评", external_id="c")
    assert titles(production, kind="feedback") == {
        "Negative feedback “helpful”": (2, 2),
        "Negative feedback “rating”: 差评": (1, 1),
    }
    assert production.get("production/")["scores"]["helpful"] == {
        "conversations": 3,
        "decided": 3,
        "negative": 2,
    }

    production.call("post", "scores/", 201, name="helpful", value=True, external_id="b", id="b")
    pk = Problem.objects.get(subject="helpful").pk
    (example,) = production.get(f"problems/{pk}/examples/")["examples"]
    assert (example["turn"], example["answer"], example["comment"]) == (2, "Done.", "Rude")


def test_a_fixed_problem_regresses_only_in_newer_traffic(production):
    production.send(tool_run("a", "Error: closed"), app="default")
    path = f"problems/{production.problem()['id']}/"
    production.call("patch", path, status="fixed", expected={"status": "open"})

    production.send(tool_run("late", "Error: closed", ago=timedelta(minutes=1)), app="default")
    assert production.problem()["status"] == "fixed"
    production.send(tool_run("new", "Error: closed", ago=LATER), app="default")
    problem = production.problem(status="regressed")
    assert problem["occurrences"] == 3
    assert AuditEntry.objects.filter(action="problem.regress").count() == 1
    production.call("patch", path, 409, status="ignored", expected={"status": "fixed"})

    # Its clock is ahead, so the last conversation still lies after the second fix when it is counted again.
    production.call("patch", path, status="fixed")
    production.call("post", "scores/", 201, name="helpful", value=True, external_id="new")
    assert production.problem()["status"] == "fixed"


def test_an_imported_transcript_has_no_time_and_so_is_no_regression(production):
    def transcript(question):
        return [user(question), asks("refund"), result("Error: closed"), says("Sorry.")]

    import_file(production, transcript("Refund it."))
    production.call("patch", f"problems/{production.problem()['id']}/", status="fixed")
    import_file(production, transcript("Refund that too."))
    assert [production.problem()[name] for name in ("status", "occurrences")] == ["fixed", 2]
    import_file(production, export(tool_run("file", "Error: closed").spans))
    assert production.problem()["occurrences"] == 3
    assert Problem.objects.get().last_live_at() is None


def test_an_ignored_problem_stays_ignored_and_is_still_counted(production):
    production.send(tool_run("a", "Error: closed"))
    path = f"problems/{production.problem()['id']}/"
    production.call("patch", path, status="ignored")
    production.call("patch", path, 400, status="regressed")
    production.send(tool_run("b", "Error: closed", ago=LATER))
    assert production.problem(status="ignored")["occurrences"] == 2
    assert production.problems(status=["open", "regressed"]) == []


def test_later_occurrences_follow_a_merge_until_it_is_undone(production):
    production.send(
        tool_run("a", "Error: closed"), tool_run("b", "Error: shut"), tool_run("c", "Error: over")
    )
    production.send(tool_run("d", "Error: closed"), app="desk")
    production.problems()
    closed, shut, over = (
        Problem.objects.get(app="shop", pattern=word).pk for word in ("closed", "shut", "over")
    )
    for wrong in (closed, 999, Problem.objects.get(app="desk").pk):
        production.call("post", f"problems/{closed}/merge/", 400, problems=[shut, wrong])
    production.call("post", f"problems/{shut}/merge/", problems=[over])
    for _press in range(2):
        merged = production.call("post", f"problems/{closed}/merge/", problems=[shut])
    assert (merged["occurrences"], len(merged["merged"])) == (3, 2)
    production.call("post", f"problems/{shut}/merge/", 409, problems=[closed])

    production.call("patch", f"problems/{closed}/", status="fixed")
    production.send(tool_run("a", "Error: over", ago=LATER))
    assert titles(production, app="shop", status="regressed") == {"refund failed: closed": (4, 3)}
    assert AuditEntry.objects.filter(action="problem.regress").exists()
    assert production.get("trajectories/", problem=over)["count"] == 3

    production.call("post", f"problems/{over}/unmerge/")
    assert titles(production, app="shop", kind="tool_error") == {
        "refund failed: closed": (2, 2),
        "refund failed: over": (2, 2),
    }


def test_a_problem_loses_an_end_users_words_with_their_traces(production):
    production.send(
        tool_run("a", "Error: Annabel owes money", end_user="ann"),
        tool_run("b", "Error: Annabel is banned", end_user="ann"),
        tool_run("c", "Error: closed", end_user="ann"),
        tool_run("d", "Error: closed", end_user="bob"),
    )
    production.problems()
    owing = Problem.objects.get(pattern__contains="owes")
    assert str(owing) == f"Problem {owing.pk}: refund failed"
    production.call("patch", f"problems/{owing.pk}/", status="fixed")

    production.call("post", "trajectories/delete-end-user/", end_user="ann")
    # Nothing has been counted since, so this is the erasure's own doing.
    assert sorted(Problem.objects.values_list("pattern", "occurrence_count")) == [("", 0), ("closed", 1)]
    assert "Annabel" not in str(list(AuditEntry.objects.values()))
    assert production.get(f"problems/{owing.pk}/")["trend"] == []

    production.send(tool_run("e", "Error: Annabel owes money", ago=LATER))
    assert titles(production, status="regressed") == {"refund failed: Annabel owes money": (1, 1)}


def test_errors_that_never_repeat_make_only_so_many_problems_in_a_day(production, monkeypatch):
    monkeypatch.setattr(occurrences, "MAX_NEW_ERRORS_A_DAY", 2)
    for word in ("red", "green", "blue", "black"):
        production.send(tool_run(word, f"Error: it is {word}"))
        production.problems()
    production.send(tool_run("again", "Error: it is red"), tool_run("other", "Error: no", tool="cancel"))
    assert titles(production) == {
        "refund failed: it is red": (2, 2),
        "refund failed: it is green": (1, 1),
        "refund failed": (2, 2),
        "cancel failed: no": (1, 1),
    }
    Problem.objects.update(created_at=F("created_at") - timedelta(days=1))
    production.send(tool_run("white", "Error: it is white"))
    assert "refund failed: it is white" in titles(production)


def test_examples_leave_out_a_repeat_of_the_same_question_and_answer(production):
    answers = ["Done.", "Done.", "I cannot.", "Done."]
    production.send(*(tool_run(f"c{n}", "Error: closed", answer=text) for n, text in enumerate(answers)))
    examples = production.get(f"problems/{production.problem()['id']}/examples/")["examples"]
    assert sorted(example["answer"] for example in examples) == ["Done.", "I cannot."]
