from collections import Counter

import pytest

from evalplatform.review.models import Item, RandomSample
from evalsets.models import Case
from tests.support.stored_traces import send, stored  # noqa: F401
from tests.support.traces import App, asks, result, says, system, user
from trajectories.sampling.drawing import draw, population_of

SAMPLES = "/api/v1/review-samples/"
CASES = "/api/v1/cases/from-trajectories/"


@pytest.fixture
def traffic(api, send):  # noqa: F811
    """Six conversations have two questions each. The first answer of the first two got a thumb down."""
    for number in range(6):
        first = [system("Be kind."), user(f"Order {number}?"), says(f"Lost, {number}.")]
        app = App(f"c-{number}", f"user-{number}")
        app.call(first[:2], first[2])
        first_trace = app.trace_id
        app.next_trace()
        second = [*first, user("And now?"), asks("find"), result("Error: down")]
        app.call(second[:4], second[4])
        app.call(second, says(f"Wait, {number}."))
        send(app)
        if number < 2:
            api.post("/api/v1/scores/", {"name": "thumbs", "value": False, "trace_id": first_trace})


def post(api, path, status=201, **body):
    response = api.post(path, body)
    assert response.status_code == status, response.content
    return response.json()


@pytest.mark.usefixtures("traffic")
def test_a_random_sample_of_a_filter_goes_to_the_desk_and_is_stored_as_one(api, api_as):
    sent = post(api, SAMPLES, filters={"mark": "", "has_turns": True}, size=4)
    assert (sent["created"], sent["doubled"], sent["population"], sent["skipped"]) == (4, 0, 6, 0)
    sample = RandomSample.objects.get(pk=sent["sample"])
    assert (sample.items().count(), sample.filters) == (4, {"has_turns": "True"})
    shown = sample.items().first().judge_input
    assert (shown.question, shown.system_prompt, shown.answers[0][:5]) == ("And now?", "Be kind.", "Wait,")
    assert "tool: Error: down" in shown.earlier
    assert api_as("reviewer").post("/api/v1/desk/take/").text.count("And now?")

    complaints = post(api, SAMPLES, filters={"score": "negative"}, board="Complaints")
    answers = [item.judge_input.answers[0] for item in Item.objects.filter(board=complaints["board"]["id"])]
    assert sorted(answers) == ["Lost, 0.", "Lost, 1."]


@pytest.mark.usefixtures("traffic")
def test_every_conversation_has_the_same_chance():
    population = population_of({})
    counts = Counter(pk for _draw in range(300) for pk in draw(population, 2))
    # Each is expected 100 times, with a standard deviation of 8.
    assert len(counts) == 6
    assert 50 < min(counts.values()) <= max(counts.values()) < 150


@pytest.mark.usefixtures("traffic")
def test_a_wrong_or_empty_filter_sends_nothing(api):
    assert "“scor” is not a field" in post(api, SAMPLES, 400, filters={"scor": "negative"})["detail"]
    assert "mark" in post(api, SAMPLES, 400, filters={"mark": "rude"})["detail"]
    assert post(api, SAMPLES, 409, filters={"app": "other"})["code"] == "nothing_to_review"
    post(api, SAMPLES, 400, guideline="unknown")
    assert not RandomSample.objects.exists()


@pytest.mark.usefixtures("traffic")
def test_a_filter_is_saved_as_cases_once(api):
    evalset = post(api, "/api/v1/evalsets/", name="From traffic")["id"]
    harmless = {"group": "incident", "assertions": [{"type": "contains", "value": "Lost"}]}
    refused = post(api, CASES, 400, evalset=evalset, filters={"score": "negative"}, **harmless)
    assert refused["code"] == "incident_not_caught"
    failing = {"group": "incident", "assertions": [{"type": "not-contains", "value": "Lost"}]}
    incidents = post(api, CASES, evalset=evalset, filters={"score": "negative"}, **failing)
    bad_outputs = [case.latest.bad_output["text"] for case in Case.objects.filter(pk__in=incidents["ids"])]
    assert sorted(bad_outputs) == ["Lost, 0.", "Lost, 1."]

    some = post(api, CASES, evalset=evalset, count=3, rubrics=["It is polite."])
    assert (len(some["ids"]), some["remaining"]) == (3, 1)
    post(api, CASES, evalset=evalset)
    assert post(api, CASES, 409, evalset=evalset)["code"] == "nothing_to_add"
    assert sorted(case.latest.input for case in Case.objects.all()) == [f"Order {n}?" for n in range(6)]


@pytest.mark.usefixtures("traffic")
def test_erasing_an_end_user_finds_these_copies(api):
    evalset = post(api, "/api/v1/evalsets/", name="From traffic")["id"]
    post(api, CASES, evalset=evalset, filters={"end_user": "user-3"})
    post(api, SAMPLES, filters={"end_user": "user-3"})
    post(api, "/api/v1/trajectories/delete-end-user/", 200, end_user="user-3")
    assert "Order 3" not in str(Case.objects.get().latest.data) + str(Item.objects.get().frozen_material)
    assert RandomSample.objects.get().filters == {"end_user": "…"}
