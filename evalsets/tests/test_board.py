import threading
from itertools import count

from evalplatform.jobs import lanes
from evalsets.models import Revision
from evalsets.results import case_summaries
from tests.support.eval_team import answering
from tests.support.mock_provider import Responds, Says, verdict
from tests.support.waiting import eventually
from tests.support.working import work, working

DOWN = Responds(400, {"error": {"message": "no"}})


def compared_rates(board):
    comparison = board["comparison"]
    return [(comparison[side]["passed"], comparison[side]["decided"]) for side in ("rate", "baseline_rate")]


def add_eight_cases_of_which_the_last_fails(team):
    for number in range(7):
        team.add(f"q{number}", "Hello")
    return team.add("failing", "Bye")


def test_a_provider_error_on_either_side_leaves_the_case_out_of_both_rates(team, mock):
    add_eight_cases_of_which_the_last_fails(team)
    team.run()
    mock.default = answering({"failing": DOWN})
    assert compared_rates(team.board(team.run())) == [(7, 7), (7, 7)]
    mock.default = Says()
    board = team.board(team.run())
    assert compared_rates(board) == [(7, 7), (7, 7)]
    assert board["pass_rate"]["decided"] == 8


def test_a_cancelled_run_is_compared_on_the_cases_that_it_decided(team, mock):
    add_eight_cases_of_which_the_last_fails(team)
    team.run()
    mock.default = answering({"failing": Says(gate=threading.Event())})
    run = team.start()
    with working(lanes.BULK):
        eventually(lambda: team.get(f"runs/{run['id']}/")["done"] == 7)
        team.ask("post", f"runs/{run['id']}/cancel/")
    assert compared_rates(team.board(run)) == [(7, 7), (7, 7)]


def test_an_edited_case_is_no_gain_over_the_baseline(team):
    failing = add_eight_cases_of_which_the_last_fails(team)
    team.run()
    team.ask("patch", f"cases/{failing['id']}/", assertions=[{"type": "contains", "value": "Hello"}])
    assert compared_rates(team.board(team.run())) == [(7, 7), (7, 7)]


def test_the_trend_is_level_when_only_errors_and_new_cases_differ(team, mock):
    def judge(request, body):
        return verdict(2 if "poor" in body["messages"][-1]["content"] else 8)(request, body)

    for text in ("poor", "one", "two", "three"):
        team.add(text, "Hello")
    team.ask("patch", team.path, judge="gemini-judge")
    mock.script("gemini-judge", judge)
    whole = team.run()
    mock.default = answering({"poor": DOWN})
    gapped = team.run()
    mock.default = answering({"one": "Hello"}, DOWN)
    team.run()
    mock.default = Says()
    team.add("poor too", "Hello")
    grown = team.run()

    assert [run["mean_score"] for run in (whole, gapped, grown)] == [6.5, 8, 5.6]
    (trend,) = team.get(f"{team.path}trends/")["trends"]
    points = [(point["run"]["id"], point["score"]) for point in trend["points"]]
    assert points == [(whole["id"], 8), (gapped["id"], 8), (grown["id"], 8)]
    assert (trend["cases"], trend["runs_left_out"]) == (3, 1)


def test_errors_with_one_cause_are_named_once(team, mock):
    ids = count(1000)

    def refuse(request, body):
        return Responds(400, {"error": {"message": f"Bad seed (request req_{next(ids)})"}})(request, body)

    for text in ("a", "b", "c"):
        team.add(text, "Hello")
    mock.default = answering({"a": DOWN}, refuse)
    commonest, other = team.board(team.run())["error_causes"]
    assert (commonest["attempts"], other["attempts"]) == (2, 1)
    assert "Bad seed" in commonest["cause"]

    mock.default = Responds(401, {})
    (cause,) = team.board(team.run(repeats=20, concurrency=1))["error_causes"]
    assert cause["attempts"] == 60
    assert "API key" in cause["cause"]


def test_an_assertion_that_every_answer_failed_is_named(team, mock):
    for text in ("a", "b"):
        team.add(text, assertions=[{"type": "is-json"}, {"type": "contains", "value": f"{text}!"}])
    assert team.board(team.run())["failed_by_all"] == ["is-json"]
    mock.default = answering({"a": "{}"})
    assert team.board(team.run())["failed_by_all"] == []


def test_search_finds_a_case_by_any_of_its_texts_and_leaves_the_figures_whole(team, mock):
    long = team.add("x" * 500 + " 退款", "Hello")
    with_variable = team.add("b", "Hello", variables={"note": 'say "hi"'})
    asserted = team.add("c", "Farewell")
    answered = team.add("d", "Hello")
    erred = team.add("e", "Hello")
    mock.default = answering({"d": "Voucher", "e": Responds(400, {"error": {"message": "Too hot"}})})
    run = team.run()
    wanted = {
        "退款": long,
        '"hi"': with_variable,
        "farewell": asserted,
        "VOUCHER": answered,
        "too hot": erred,
    }
    for text, case in wanted.items():
        board = team.board(run, q=text)
        assert [row["case"] for row in board["rows"]] == [case["id"]]
        assert board["pass_rate"]["decided"] == 4
        assert team.get(f"runs/{run['id']}/results/", q=text)["count"] == 1
    assert team.board(run, q="%")["rows"] == []


def sections_of(board):
    return [(section["name"], section["cases"]) for section in board["sections"]]


def titles_on(board):
    return [row["title"] for row in board["rows"]]


def test_parts_follow_the_sections_and_leave_the_figures_whole(team, mock):
    for text, wanted in [("same", "Hello"), ("still bad", "Bye"), ("mended", "Hi"), ("broken", "Hello")]:
        team.add(text, wanted)
    first = team.run()
    team.add("new", "Hello")
    mock.default = answering({"mended": "Hi", "broken": "Bye"})
    run = team.run()

    whole = team.board(run)
    assert titles_on(whole) == ["same", "still bad", "mended", "broken", "new"]
    parts = [team.board(run, limit=2, offset=offset) for offset in (0, 2, 4, 6)]
    assert [titles_on(part) for part in parts] == [["broken", "mended"], ["new", "still bad"], ["same"], []]
    assert sections_of(whole) == [("worse", 1), ("better", 1), ("added", 1), ("unchanged", 2)]
    assert all(part | {"rows": []} == whole | {"rows": []} for part in parts)

    assert titles_on(team.board(run, limit=2, offset=1, closed=["worse", "added"])) == ["still bad", "same"]
    found = team.board(run, limit=1, offset=1, q="Bye")
    assert (sections_of(found), titles_on(found)) == ([("worse", 1), ("unchanged", 1)], ["still bad"])
    assert sections_of(team.board(first, limit=0)) == [("failed", 2), ("passed", 2)]
    assert sections_of(team.board(team.start(), limit=0)) == [("waiting", 5)]


def test_a_cached_board_equals_a_fresh_one_after_every_change(team, mock, monkeypatch):
    add_eight_cases_of_which_the_last_fails(team)
    team.ask("patch", team.path, judge="gemini-judge")
    mock.default = answering({"q1": DOWN, "q2": DOWN})
    mock.script("gemini-judge", *[verdict(8)] * 32)
    run = team.start(repeats=2)

    def checked_board():
        with monkeypatch.context() as patch:
            patch.setattr(case_summaries, "FEWEST_ATTEMPTS_TO_CACHE", 0)
            cached = team.board(run)
        assert cached == team.board(run)
        return cached

    assert sections_of(checked_board()) == [("waiting", 8)]
    work(lanes.BULK)
    assert sections_of(checked_board()) == [("failed", 1), ("error", 2), ("passed", 5)]
    team.ask("post", f"runs/{run['id']}/retry/", 202)
    assert sections_of(checked_board()) == [("failed", 1), ("passed", 5), ("waiting", 2)]
    mock.default = Says()
    work(lanes.BULK)
    assert {row["score"] for row in checked_board()["rows"]} == {8}
    # Erasing an end user's words changes titles, of which no copy may be left.
    Revision.objects.update(title="gone")
    assert set(titles_on(checked_board())) == {"gone"}
