from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone
from rest_framework.test import APIClient

from evalplatform.core.accounts.roles import SystemActor
from evalplatform.core.actions.tokens import issue_token
from evalplatform.jobs.models import BULK
from evalplatform.scoring.judging.judge_input import JudgeInput
from evalplatform.scoring.models import SPAN, Score
from evalplatform.scoring.selectors import find_rubric
from evalplatform.scoring.subjects import JudgeTask, SubjectKind, subject_kinds
from tests.support.mock_provider import verdict
from tests.support.traces import App, asks, export, result, says, user
from tests.support.working import work
from trajectories import tasks
from trajectories.api.filters import filtered_trajectories
from trajectories.models import StoredSpan, Trajectory
from trajectories.scores import watchers
from trajectories.scores.waiting import tend_waiting_scores

SCORES = "/api/v1/scores/"


def chat(conversation="c-1", end_user=None):
    return App(conversation, end_user).converse(user("Where is it?"), says("Who cares."))


def post(client, status=201, **body):
    response = client.post(SCORES, {"name": "thumbs", "value": False, **body})
    assert response.status_code == status, response.content
    return response.json()


def scores(api, **query):
    response = api.get(SCORES, query)
    assert response.status_code == 200, response.content
    return response.json()["results"]


def listed(api, **query):
    return sorted(row["external_id"] for row in api.get("/api/v1/trajectories/", query).json()["results"])


@pytest.fixture
def bound(user_with):
    def client(app, environment="", role="service"):
        service = user_with(role)
        secret = issue_token(actor=SystemActor.SHELL, user=service, app=app, environment=environment)[1]
        return APIClient(headers={"Authorization": f"Bearer {secret}"})

    return client


@pytest.fixture
def announced(monkeypatch):
    calls = []
    monkeypatch.setattr(watchers, "score_watchers", [calls.append])
    return calls


def deliver(client, app):
    assert client.post("/v1/traces", export(app.spans)).status_code == 200


@pytest.mark.parametrize("is_early", [False, True])
def test_feedback_finds_its_trace_or_conversation_before_or_after_the_spans(api, api_as, send, is_early):
    app = chat()
    if not is_early:
        send(app)
    service = api_as("service")
    post(service, trace_id=app.trace_id, comment="太没礼貌了")
    post(service, external_id="c-1", name="stars", value=4)
    post(service, trace_id=app.trace_id.upper(), span_id=app.spans[0]["spanId"], name="topic", value="late")
    trajectory = send(app)
    for _before_and_after_settling in range(2):
        found = scores(api, trajectory=trajectory.pk)
        assert [(row["name"], row["value"], row["is_negative"], row["turn"]) for row in found] == [
            ("topic", "late", None, 1),
            ("stars", 4, None, None),
            ("thumbs", False, True, 1),
        ]
        assert {(row["source"], row["trajectory"]) for row in found} == {("app", trajectory.pk)}
        tend_waiting_scores()
    assert not Score.objects.exclude(waits_until=None, app="default", environment="production")
    assert [row["comment"] for row in scores(api, name="thumbs", source="app")] == ["太没礼貌了"]
    assert service.get(SCORES).status_code == 403


def test_a_score_follows_its_trace_into_a_conversation(api, send):
    first = send(chat())
    late = chat(conversation=None)
    send(late)
    post(api, trace_id=late.trace_id)
    send([late.span("request", {"session.id": "c-1"})])
    assert [row["turn"] for row in scores(api, trajectory=first.pk)] == [2]


def test_a_repeat_of_an_id_replaces_and_a_retry_adds_nothing(api, send, announced):
    app = chat()
    trajectory = send(app)
    first = post(api, trace_id=app.trace_id, id="vote-1")
    assert post(api, trace_id=app.trace_id, id="vote-1")["id"] == first["id"]
    assert announced == [{trajectory.pk}]
    post(api, trace_id=app.trace_id, id="vote-1", value=True)
    assert [row["value"] for row in scores(api)] == [True]
    assert Score.objects.get(pk=first["id"]).value == 0
    assert listed(api, score="negative") == []
    assert announced == [{trajectory.pk}] * 2


def test_a_bound_token_scores_only_its_own_app(api, bound):
    shop = bound("shop")
    bank = bound("bank")
    of_shop = chat()
    post(bank, trace_id=of_shop.trace_id, name="early")
    deliver(shop, of_shop)
    deliver(bank, chat())
    tend_waiting_scores()
    assert "bound" in post(bank, 403, trace_id=of_shop.trace_id)["detail"]
    post(bound("shop", "staging"), 403, trace_id=of_shop.trace_id)
    thumb = {"span": StoredSpan.objects.get(trajectory__app="shop").pk, "value": False}
    assert bound("bank", role="engineer").post(f"{SCORES}thumbs/", thumb).status_code == 403
    own = post(shop, external_id="c-1", id="1", name="own", value=True)
    post(bank, external_id="c-1", id="1", app="shop")
    assert bank.delete(f"{SCORES}{own['id']}/").status_code == 403
    assert [row["name"] for row in scores(api, trajectory=own["trajectory"])] == ["own"]
    assert listed(api, score="negative", app="shop") == []
    assert listed(api, score="negative", app="bank") == ["c-1"]

    assert "bank (production), shop (production)" in post(api, 400, external_id="c-1")["detail"]
    assert post(api, external_id="c-1", app="shop")["trajectory"] == own["trajectory"]
    assert shop.delete(f"{SCORES}{own['id']}/").status_code == 204


def test_an_early_score_stays_with_the_first_conversation_of_its_id(api, bound):
    post(api, external_id="c-1")
    deliver(bound("shop"), chat())
    deliver(bound("bank"), chat())
    tend_waiting_scores()
    assert listed(api, score="negative", app="shop") == ["c-1"]
    assert listed(api, score="negative", app="bank") == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "trace_id"),
        ({"external_id": "c", "span_id": "a"}, "span_id"),
        ({"external_id": "c", "value": [1]}, "value"),
        ({"external_id": "c", "value": None}, "value"),
        ({"external_id": "c", "value": " "}, "value"),
        ({"external_id": "c", "value": 10**400}, "value"),
        ({"external_id": "c", "name": ""}, "name"),
        ({"external_id": "c\x00"}, "external_id"),
    ],
)
def test_a_bad_score_is_refused_with_its_cause(api, body, cause):
    assert cause in post(api, 400, **body)["detail"]
    assert not Score.objects.exists()


def test_zeros_stop_being_negative_once_the_scale_shows_more_values_until_the_team_says(api, send, announced):
    low = send(chat("low"))
    send(chat("high"))
    assert post(api, external_id="low", name="user-feedback", value=0)["is_negative"] is True
    post(api, external_id="high", name="user-feedback", value=5)
    assert listed(api, score="negative") == []
    assert low.pk in announced[-1]

    (scale,) = api.get("/api/v1/score-scales/").json()["results"]
    assert (scale["app"], scale["lowest"], scale["highest"]) == ("default", 0, 5)
    assert api.patch(f"/api/v1/score-scales/{scale['id']}/", {"fails_at_or_below": 2}).status_code == 200
    assert listed(api, score="negative") == ["low"]
    assert post(api, external_id="high", name="user-feedback", value=2)["is_negative"] is True


def test_the_admin_form_says_which_texts_are_negative(api, pages, send):
    send(chat())
    post(api, external_id="c-1", name="mood", value="生气")
    (scale,) = api.get("/api/v1/score-scales/").json()["results"]
    address = f"/admin/scoring/scorescale/{scale['id']}/change/"
    form = pages.get(address).context["adminform"].form
    hidden = {field.name: field.value() or "" for field in form.hidden_fields()}
    assert pages.post(address, {**hidden, "failing_texts": "生气\r\n sad \r\n"}).status_code == 302
    assert listed(api, score="mood:negative") == ["c-1"]
    assert "生气, sad" in pages.get("/admin/scoring/scorescale/").text


def test_the_list_filters_by_score_and_shows_them(api, send):
    bad = chat("bad")
    for app in (bad, chat("good"), chat("unscored")):
        send(app)
    post(api, trace_id=bad.trace_id)
    post(api, trace_id=bad.trace_id, value=True)
    post(api, external_id="good", value=True)
    post(api, external_id="good", name="nps:q1", value=9)
    for wanted, expected in {
        "negative": ["bad"],
        "thumbs": ["bad", "good"],
        "thumbs:negative": ["bad"],
        "thumbs:positive": ["bad", "good"],
        "thumbs:false": ["bad"],
        "nps:q1": ["good"],
        "nps:q1:9": ["good"],
        "nps:q1:nan": [],
        "other": [],
    }.items():
        assert listed(api, score=wanted) == expected, wanted
    (row,) = api.get("/api/v1/trajectories/", {"score": "negative"}).json()["results"]
    assert row["extras"]["scores"] == [{"name": "thumbs", "value": False, "is_negative": True, "count": 2}]
    assert api.get(f"{SCORES}names/").json() == {"names": ["nps:q1", "thumbs"]}


def test_each_person_has_one_thumb_on_a_turn(api, api_as, send):
    messages = [user("Refund?"), asks("refund"), result("done"), says("Done.")]
    trajectory = send(App("c-1").converse(*messages))
    thumb = {"span": trajectory.turn(1)["id"], "value": False, "comment": "It did not ask first"}
    operator = api_as("operator")
    for client, value in ((operator, False), (api, False), (operator, True)):
        assert client.post(f"{SCORES}thumbs/", {**thumb, "value": value}).status_code == 201
    own, admins = scores(api, trajectory=trajectory.pk, source="person")
    assert (own["user"], own["value"], own["turn"], admins["is_negative"]) == ("operator", True, 1, True)
    assert operator.delete(f"{SCORES}{admins['id']}/").status_code == 403
    assert operator.delete(f"{SCORES}{own['id']}/").status_code == 204
    assert [row["user"] for row in scores(api)] == ["admin"]


@pytest.mark.parametrize("way", ["deletion", "retention", "erasure"])
def test_scores_go_with_their_conversation(api, send, way):
    going = chat("going", "alice")
    post(api, trace_id=going.trace_id, id="replaced", comment="I am Alice")
    trajectory = send(going)
    send(chat("staying", "bob"))
    post(api, trace_id=going.trace_id, id="replaced", value=True)
    post(api, external_id="going")
    post(api, external_id="staying")
    if way == "deletion":
        assert api.delete(trajectory.url).status_code == 204
    elif way == "retention":
        api.put("/api/v1/trajectories/retention/", {"days": 30})
        Trajectory.objects.filter(pk=trajectory.pk).update(received_at=timezone.now() - timedelta(days=31))
        tasks.erase_expired()
    else:
        assert api.post("/api/v1/trajectories/delete-end-user/", {"end_user": "alice"}).status_code == 200
    assert [score.external_id for score in Score.objects.all()] == ["staying"]


def test_a_score_whose_spans_never_come_expires(api, send):
    for name in ("never", "late", "young"):
        post(api, external_id=name)
    Score.objects.exclude(external_id="young").update(waits_until=timezone.now())
    send(chat("late"))
    tend_waiting_scores()
    assert [score.external_id for score in Score.objects.all()] == ["late", "young"]


def test_comments_and_texts_are_redacted_even_before_the_app_is_known(api, bound):
    assert api.post("/api/v1/redactions/", {"app": "shop"}).status_code == 201
    words = {"comment": "请打 13800138000", "value": "mei@example.com"}
    app = chat("13900139000")
    early = post(api, trace_id=app.trace_id, **words)
    by_number = post(api, external_id="13900139000")
    deliver(bound("shop"), app)
    late = post(api, external_id="13900139000", **words)
    assert (early["comment"], early["value"]) == (late["comment"], late["value"])
    assert early["comment"].startswith("请打 ")
    stored_text = str(list(Score.objects.values()))
    assert not [real for real in ("13800138000", "13900139000", "mei@") if real in stored_text]
    assert len(scores(api, trajectory=late["trajectory"])) == 3
    assert by_number["external_id"] == late["external_id"]
    assert post(bound("bank"), external_id="c-9", **words)["comment"] == words["comment"]


@pytest.mark.parametrize("wanted", ["negative", "thumbs", "thumbs:false"])
def test_the_filter_does_not_search_the_scores_again_for_each_conversation(transactional_db, wanted):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL plans by its statistics, which an empty table lacks.")
    steps = filtered_trajectories({"score": wanted}).explain().splitlines()
    outermost = [step for step in steps if step.split()[1] == "0"]
    assert any("LIST SUBQUERY" in step for step in outermost)
    assert not any("CORRELATED" in step for step in outermost)


def test_a_score_of_a_span_can_be_queued_for_a_judge(api, send, admin, models, mock, announced, monkeypatch):
    @contextmanager
    def changing(origin_id):
        yield lambda change: watchers.announce_scores([change.judged] if change.judged else [])

    task = JudgeTask(JudgeInput("Where is it?", ["Who cares."]), find_rubric("general"), pass_mark=6)
    monkeypatch.setitem(subject_kinds, SPAN, SubjectKind(task_for=lambda score: task, changing=changing))
    mock.script("gemini-judge", verdict(3))
    app = chat()
    trajectory = send(app)
    Score.objects.create(
        source=Score.Source.MONITOR,
        name="polite",
        subject_kind=SPAN,
        trace_id=app.trace_id,
        span_id=app.spans[0]["spanId"],
        user=admin,
        model_code="gemini-judge",
        provider_model=models["gemini-judge"].model,
        resource=models["gemini-judge"].provider_id,
        lane=BULK,
    )
    assert scores(api) == []
    work()
    (row,) = scores(api, trajectory=trajectory.pk, source="monitor")
    assert (row["value"], row["is_negative"], row["turn"], announced) == (3, True, 1, [{trajectory.pk}])


def test_an_early_score_goes_to_production_though_staging_came_just_before(api, bound):
    post(api, external_id="c-1")
    deliver(bound("shop", "staging"), chat())
    deliver(bound("shop"), chat())
    tend_waiting_scores()
    assert listed(api, score="negative", environment="production") == ["c-1"]
    assert listed(api, score="negative", environment="staging") == []


def test_a_score_between_an_inner_services_spans_and_the_root_is_kept_and_redacted(api, bound):
    assert api.post("/api/v1/redactions/", {"app": "shop"}).status_code == 201
    inner = chat()
    (span,) = inner.spans
    root = {**span, "spanId": "ab" * 8, "parentSpanId": "", "attributes": []}
    span["parentSpanId"] = root["spanId"]
    deliver(bound("search"), inner)
    shop = bound("shop")
    for sender in (shop, api):
        assert "13800138000" not in post(sender, trace_id=inner.trace_id, comment="13800138000")["comment"]
    assert shop.post("/v1/traces", export([root])).status_code == 200
    tend_waiting_scores()
    assert len(scores(api, trajectory=Trajectory.objects.get(app="shop").pk)) == 2
