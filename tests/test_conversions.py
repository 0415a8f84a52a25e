from tests.support.working import work

PAIR = ["gpt-a", "claude-b"]


def test_an_item_opens_as_a_lab_that_sends_the_same_request_and_links_back(api, models, mock):
    asked = {
        "question": r"Fix f'{name}' in C:\{dir}",
        "system_prompt": "{{ tone }}",
        "models": PAIR,
        "top_p": 0.5,
    }
    session = api.post("/api/v1/sessions/", asked).json()
    work()
    item = api.get(f"/api/v1/sessions/{session['id']}/").json()["items"][1]
    lab = api.post("/api/v1/labs/", {"source": {"kind": "session_item", "id": item["id"]}}).json()
    assert (lab["model"], lab["source"]["url"]) == ("claude-b", session["url"])
    assert (
        api.post(f"/api/v1/labs/{lab['id']}/runs/", {}).json()["request"] == mock.calls_to("claude-b")[0].body
    )


def test_a_lab_runs_on_several_models_with_all_that_it_holds_and_links_back(api, models, mock):
    prompt = {
        "user_prompt": "To {city}?",
        "messages": [{"role": "user", "content": "Hi"}],
        "stop": ["."],
        "tools": [{"name": "f"}],
    }
    lab = api.post("/api/v1/labs/", {"name": "Trips", "model": "gpt-a", **prompt}).json()
    request = {"source": {"kind": "lab", "id": lab["id"]}, "models": PAIR}
    assert api.post("/api/v1/sessions/", request).json()["code"] == "missing_variable"
    sent = api.post(f"/api/v1/labs/{lab['id']}/runs/", {"variables": {"city": "上海"}}).json()["request"]
    pk = api.post("/api/v1/sessions/", request).json()["id"]
    work()
    session = api.get(f"/api/v1/sessions/{pk}/").json()
    assert (session["question"], session["source"]) == (
        "To 上海?",
        {"kind": "lab", "id": lab["id"], "title": "Trips", "url": lab["url"]},
    )
    assert mock.calls_to("claude-b")[0].body == {**sent, "model": "claude-b"}


def test_a_source_that_is_not_there_is_refused(api):
    details = [
        api.post("/api/v1/labs/", {"source": {"kind": kind, "id": 9}}).json()["detail"]
        for kind in ("session_item", "x")
    ]
    assert details == [
        "There is no session_item 9.",
        "The kind must be one of: session_item, lab, lab_run, turn.",
    ]
