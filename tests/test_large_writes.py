"""A large write is made in many short transactions, yet everybody sees all of it or none."""

from contextlib import contextmanager
from datetime import timedelta
from itertools import count

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.utils import timezone

from evalplatform.core.errors import Conflict
from evalplatform.jobs import lanes, leases, staging
from evalplatform.jobs.models import Staging
from evalplatform.review.models import Board, Item, Label
from evalsets import reviewing
from evalsets.actions import bulk_cases, cases
from evalsets.models import Case, Result, Revision, Run
from evalsets.running.attempts import ATTEMPTING
from tests.support.eval_team import Team, upload
from tests.support.prompt_shop import Shop
from tests.support.reviewers import ReviewClient
from tests.support.threads import at_once
from tests.support.working import work

CASES = "input,__expected\n" + "".join(f"Question {number},contains: Hello\n" for number in range(7))
LABELS = "item,annotator,label\n" + "".join(f"{number},ann,pass\n" for number in range(7))


@pytest.fixture(autouse=True)
def small_steps(transactional_db, monkeypatch):
    monkeypatch.setattr(staging, "ROWS_PER_STEP", 2)
    monkeypatch.setattr(cases, "CASES_PER_STEP", 2)


@pytest.fixture
def team(api, models):
    return Team(api)


@pytest.fixture
def lead(api):
    return ReviewClient(api)


@contextmanager
def after_each_step(action):
    """Calls `action` on another connection after each of a staged write's short transactions."""
    step = staging.StagedWrite.step
    seen = []

    @contextmanager
    def watched_step(write):
        with step(write):
            yield
        assert not connection.in_atomic_block
        seen.extend(at_once(1, action))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(staging.StagedWrite, "step", watched_step)
        yield seen


def label_count(lead):
    return sum(lead.get(f"boards/{Board.objects.get().pk}/")["labels"].values())


def test_cases_appear_together_and_others_write_meanwhile(team):
    numbers = count()

    def look_and_write():
        team.ask("patch", team.path, name=f"name {next(numbers)}")
        listed = team.get(f"{team.path}cases/")["count"]
        return team.get(team.path)["case_count"] + listed + Case.objects.count()

    with after_each_step(look_and_write) as seen:
        assert upload(team, CASES)["created"] == 7
    assert len(seen) > 4
    assert set(seen) == {0}
    listed = team.get(f"{team.path}cases/")["results"]
    assert [case["input"] for case in listed] == [f"Question {number}" for number in range(6, -1, -1)]
    assert not Staging.objects.exists()


def test_an_import_that_no_longer_fits_leaves_nothing(team, monkeypatch):
    monkeypatch.setattr(cases, "MAX_CASES", 7)
    with after_each_step(lambda: Case.objects.exists() or team.add("Typed meanwhile", "Hello")):
        assert upload(team, CASES, status=400)["code"] == "set_full"
    assert Case._base_manager.count() == Revision.objects.count() == 1


def test_two_imports_of_one_file_add_it_once(team, lead):
    assert sorted(at_once(2, lambda: upload(team, CASES)["created"])) == [0, 7]
    assert sorted(at_once(2, lambda: lead.upload("labels", LABELS, kind="human")["created"])) == [0, 7]
    assert Case._base_manager.count() == Label._base_manager.count() == 7


def test_labels_appear_together_and_go_together(lead):
    with after_each_step(lambda: label_count(lead)) as seen:
        import_id = lead.upload("labels", LABELS, kind="human")["import_id"]
    assert seen == [0] * 4
    # The page sends `expected`, which must not put the whole withdrawal into one transaction.
    with after_each_step(lambda: label_count(lead)) as seen:
        withdrawn = lead.post(f"board-imports/{import_id}/withdraw/", expected={"withdrawn_at": None})
    assert seen == [7] * 4
    assert withdrawn == {"removed": 7, "kept": 0}
    assert not Label._base_manager.exists()


def test_a_refused_file_makes_no_board(lead):
    lead.upload("labels", LABELS + "1,ann,fail\n", status=400, kind="human")
    assert not Board.objects.exists()


def test_a_board_that_is_archived_meanwhile_gets_nothing(lead):
    with after_each_step(lambda: Board.objects.update(archived=True)):
        assert lead.upload("labels", LABELS, status=409, kind="human")["code"] == "archived"
    assert not Label._base_manager.exists()


@contextmanager
def dying_before_the_end():
    """The write neither finishes nor clears up, as if its process had been killed."""

    def die(*args, **kwargs):
        raise Conflict("Killed.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(staging.StagedWrite, "finishing", die)
        patch.setattr(staging, "_discard", lambda stagings: None)
        yield


def let_time_pass(minutes):
    Staging.objects.update(renewed_at=timezone.now() - timedelta(minutes=minutes))


def test_what_a_dead_process_left_is_never_seen_and_is_cleared_up(team, lead):
    upload(team, "input\nKept\n")
    with dying_before_the_end():
        upload(team, CASES, status=409)
        team.start(status=409, repeats=3)
        lead.upload("labels", LABELS, status=409, kind="human")
    assert (team.get(team.path)["case_count"], team.get(f"{team.path}runs/")["count"]) == (1, 0)
    assert label_count(lead) == 0

    staging.discard_abandoned()
    assert Staging.objects.count() == 3
    let_time_pass(11)
    for _call in range(3):
        staging.discard_abandoned()
    left = [model._base_manager.count() for model in (Case, Revision, Run, Result, Label, Staging)]
    assert left == [1, 1, 0, 0, 0, 0]


def test_a_dead_withdrawal_loses_no_row_and_gives_way_to_the_next(lead):
    path = f"board-imports/{lead.upload('labels', LABELS, kind='human')['import_id']}/withdraw/"
    with dying_before_the_end():
        lead.post(path, 409)
    let_time_pass(2)
    assert lead.upload("labels", LABELS, kind="human")["repeated"] == 7
    assert label_count(lead) == 7
    assert lead.post(path)["removed"] == 7


def test_a_write_that_was_given_up_for_dead_stores_nothing(lead):
    def give_up():
        let_time_pass(11)
        staging.discard_abandoned()

    with after_each_step(give_up):
        assert lead.upload("labels", LABELS, status=409, kind="human")["code"] == "busy"
    assert not Label._base_manager.exists()


def test_no_attempt_is_made_before_the_whole_run_is_stored(team):
    upload(team, CASES)

    def claimed_and_listed():
        return len(leases.claim(ATTEMPTING, lanes.BULK, {})) + team.get(f"{team.path}runs/")["count"]

    with after_each_step(claimed_and_listed) as seen:
        run = team.start(expected={"case_count": 7})
    assert seen == [0] * 5
    work(lanes.BULK)
    assert team.get(f"runs/{run['id']}/")["passed"] == 7


def test_expected_is_compared_again_when_a_large_write_takes_effect(team):
    upload(team, CASES)
    with after_each_step(lambda: team.ask("patch", team.path, name="renamed")):
        assert team.start(status=409, expected={"name": "support"})["code"] == "stale"
    assert not Run._base_manager.exists()


def test_a_move_keeps_an_edit_that_was_made_while_it_was_prepared(team, monkeypatch):
    case = team.add("Before", "Hello")
    prepare = bulk_cases.prepare_revisions

    def prepare_and_be_overtaken(rows):
        monkeypatch.setattr(bulk_cases, "prepare_revisions", prepare)
        at_once(1, lambda: team.ask("patch", f"cases/{case['id']}/", input="After"))
        return prepare(rows)

    monkeypatch.setattr(bulk_cases, "prepare_revisions", prepare_and_be_overtaken)
    team.ask("post", f"{team.path}cases/move/", matching={}, to_group="refunds")
    moved = team.get(f"cases/{case['id']}/")
    assert (moved["input"], moved["group"], moved["revision"]) == ("After", "refunds", 3)


def test_a_preview_includes_a_case_that_was_added_while_its_runs_were_stored(api, models):
    shop = Shop(api)
    shop.add("First", "Hello", group="core")
    shop.save("Be kind.")
    with after_each_step(lambda: Case.objects.count() > 1 or shop.add("Second", "Hello", group="core")):
        preview = shop.begin(1)
    assert Result.objects.values("revision").distinct().count() == 2
    assert Run._base_manager.count() == 1
    assert shop.finish(preview)["verdict"] == "clear"


def test_of_two_re_scores_of_a_batch_in_one_state_only_one_is_made(api, lead, models):
    file = SimpleUploadedFile("questions.csv", b"question\nWhy?\nHow?\n")
    body = {"file": file, "models": ["gpt-a", "claude-b"]}
    path = f"batches/{api.post('/api/v1/batches/', body, format='multipart').json()['id']}/"
    lead.post(f"{path}start/", 202)
    work(lanes.BULK)
    judges = iter(["gemini-judge", "deepseek-judge"])

    def rescore():
        choices = {"judges": [next(judges)], "expected": {"judges": []}}
        return api.post(f"/api/v1/{path}rescore/", choices).status_code

    assert sorted(at_once(2, rescore)) == [202, 409]
    assert len(lead.get(path)["judges"]) == 1


def test_a_sample_loads_few_results_and_a_larger_one_includes_it(team, lead, monkeypatch):
    monkeypatch.setattr(reviewing, "RESULTS_AT_ONCE", 2)
    upload(team, CASES)
    run = team.run(repeats=2)
    loaded = []
    with_scores = reviewing.with_scores
    monkeypatch.setattr(reviewing, "with_scores", lambda rows: loaded.extend(rows) or with_scores(rows))

    def send(**limit):
        sent = lead.post("review-items/", 201, source="run", source_id=run["id"], **limit)
        return sent["created"], sent["known"]

    assert send(limit=1) == (1, 0)
    assert len(loaded) <= 4
    assert send(limit=3) == (2, 1)
    assert send() == (4, 3)
    assert Item.objects.count() == 7
