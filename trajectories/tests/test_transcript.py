from tests.support.traces import App, asks, result, says, system, user
from trajectories.selectors import transcript


def lines(part):
    told = []
    for turn in part["turns"]:
        for message in filter(None, [*turn["before"], turn["reply"]]):
            told.append(f"{message['role']}: {message['text']['preview']}")
        told += [f"calls {tool['name']}" for tool in turn["tools"]]
    return told


def test_each_thing_said_is_told_once_whatever_the_parts(send, monkeypatch):
    history = [
        system("Be kind."),
        user("Yes"),
        asks("order"),
        result("paid"),
        says("Sure?"),
        user("Yes"),
        says("Done"),
    ]
    trajectory = send(App("chat").converse(*history))
    expected = ["user: Yes", "calls order", "assistant: Sure?", "user: Yes", "assistant: Done"]
    assert lines(trajectory.get("transcript/")) == expected

    monkeypatch.setattr(transcript, "TURNS_IN_A_PART", 2)
    first = trajectory.get("transcript/")
    second = trajectory.get("transcript/", start=first["next"])
    assert (lines(first) + lines(second), second["next"]) == (expected, None)
    assert trajectory.get("transcript/", start=99) == {"turns": [], "next": None}


def test_a_retry_does_not_ask_again_but_a_new_request_does(send):
    app = App("chat")
    app.call([user("Hello")], error="Overloaded")
    app.call([user("Hello")], says("Hi"))
    app.next_trace()
    app.call([user("Hello")], says("Hi again"))
    part = send(app).get("transcript/")
    assert lines(part) == ["user: Hello", "assistant: Hi", "user: Hello", "assistant: Hi again"]
    assert part["turns"][0]["error"] == "Overloaded"
