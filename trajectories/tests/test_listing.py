import pytest

from tests.support.traces import App, asks, result, says, system, user

PROMPT = {"evalplatform.prompt.name": "support", "evalplatform.prompt.version": "3"}


@pytest.fixture
def listed(api, send):
    refund = App("refund-7", "alice").converse(
        system("你是客服。"),
        user("我要申请退款，订单号 SO-20931"),
        asks("refund", {"order": "SO-20931"}),
        result("Error: the order is closed"),
        says("抱歉，订单已关闭。"),
        model="gpt-4o-2024-08-06",
        more=PROMPT,
    )
    greeting = App("hello-1", "bob").converse(user("Good morning, Zoë"), says("Morning!"), model="qwen-max")
    for span in greeting.spans:
        span.update(startTimeUnixNano=str(1_780_000_000 * 10**9), endTimeUnixNano=str(1_780_000_001 * 10**9))
    send(refund), send(greeting)

    def names(**query):
        response = api.get("/api/v1/trajectories/", query)
        assert response.status_code == 200, response.content
        return [row["external_id"] for row in response.json()["results"]]

    names.refund = refund
    return names


def test_each_filter_narrows_the_list(listed):
    assert listed() == ["hello-1", "refund-7"]
    for query in (
        {"external_id": "refund-7"},
        {"mark": "tool_error"},
        {"model": "gpt-4o"},
        {"model": "gpt-4o-2024-08-06"},
        {"prompt": "support"},
        {"prompt": "support", "prompt_version": "3"},
        {"prompt_version": "3"},
        {"end_user": "alice"},
        {"until": "2026-01-01"},
    ):
        assert listed(**query) == ["refund-7"], query
    assert listed(since="2026-01-01") == ["hello-1"]
    for query in ({"mark": "model_error"}, {"model": "gpt-4"}, {"prompt": "support", "prompt_version": "4"}):
        assert listed(**query) == [], query


def test_search_finds_words_chinese_and_ids(listed):
    span = listed.refund.spans[0]
    texts = ["退款", "款", "申请退款", "so-20931", "20931", "order is clos", "refund-", "alice", "已关闭"]
    for text in (*texts, span["traceId"], span["spanId"]):
        assert listed(q=text) == ["refund-7"], text
    assert listed(q="ZOË") == ["hello-1"]
    for text in ("退货", "请申", "closed order", '" OR 1=1 --', "a:* | b", "%", "\\", "NEAR(x y)"):
        assert listed(q=text) == [], text


def test_an_unknown_mark_is_refused_by_name(api):
    response = api.get("/api/v1/trajectories/", {"mark": "slow"})
    assert response.status_code == 400
    assert "slow" in response.json()["detail"]


def test_the_choices_are_what_the_traces_name(api, listed):
    assert api.get("/api/v1/trajectories/choices/").json() == {
        "apps": ["default"],
        "environments": ["production"],
        "releases": [],
        "tags": [],
        "models": ["gpt-4o-2024-08-06", "qwen-max"],
        "prompts": [{"name": "support", "version": "3"}],
    }


def test_a_trajectorys_own_search_gives_the_turn_where_a_text_is_new(send):
    filler = "Nothing of note here. " * 100
    trajectory = send(
        App().converse(
            user("Where is my parcel?"),
            asks("orders"),
            result('{"note": "%s", "id": "W-4471", "city": "\\u676d\\u5dde"}' % filler),  # noqa: UP031
            says("It has shipped."),
            user("And w-4471?"),
            says("That too."),
        )
    )
    found = trajectory.get("search/", q="W-4471")["results"]
    assert [(match["turn"], match["role"], match["match"]) for match in found] == [
        (1, "tool", "W-4471"),
        (3, "user", "w-4471"),
    ]
    assert "W-4471" in trajectory.get(found[0]["url"])["text"]
    assert trajectory.get("search/", q="杭州")["count"] == 1
    assert trajectory.get("search/", q="W-9999") == {"count": 0, "results": []}


@pytest.mark.parametrize(
    ("query", "place", "matched"),
    [
        ("SO 20931", "input", "SO-20931"),
        ("so20931", "input", "SO-20931"),
        ("退款 订单", "input", "退款，订单"),
        ("退款。订", "input", "退款，订"),
        ("state closed", "output", 'state": "closed'),
        ("sorry it is clo", "output", "Sorry, it is *clo"),
        ("night shift", "span", "night-shift"),
        ("pool exhausted", "span", "Pool exhausted"),
        ("call-77", "span", "call-77"),
        ("REFUND-7", "trajectory", "refund-7"),
        ("alice", "trajectory", "alice"),
        ("{traceId}", "span", "{traceId}"),
        ("0x{spanId}", "span", "{spanId}"),
    ],
)
def test_a_trajectorys_own_search_finds_what_the_list_found_it_by(api, send, query, place, matched):
    app = App("refund-7", "alice").converse(
        user("我要申请退款，订单号 SO-20931"),
        asks("refund", call_id="call-77"),
        result({"state": "closed"}, call_id="call-77"),
        says("Sorry, it is *closed*."),
    )
    app.span("database", error="Pool exhausted")
    app.span("queue", error="The night-shift queue is full")
    trajectory = send(app)
    query = query.format_map(app.spans[0])
    assert api.get("/api/v1/trajectories/", {"q": query}).json()["count"] == 1
    first = trajectory.get("search/", q=query)["results"][0]
    assert (first["place"], first["match"]) == (place, matched.format_map(app.spans[0]))
    if place == "span":
        assert trajectory.get(f"spans/{first['span']}/")["id"] == first["span"]
