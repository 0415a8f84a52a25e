from hypothesis import given
from hypothesis import strategies as st

from evalplatform.gateway.replies import Reply


def gathered(*deltas):
    reply = Reply()
    for delta in deltas:
        reply.add({"choices": [{"delta": {"content": delta} if isinstance(delta, str) else delta}]})
    return reply


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</th", "a", " ", "\n", "想"])).map("".join))
def test_the_cutting_of_chunks_changes_nothing(text):
    whole, by_letter = gathered(text), gathered(*text)
    assert (by_letter.answer, by_letter.reasoning, by_letter.raw) == (whole.answer, whole.reasoning, text)
    if not text.lstrip().startswith("<think>"):
        assert whole.answer == text


def test_tool_calls_are_put_together_from_their_pieces():
    reply = gathered(
        {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "find", "arguments": '{"q":'}}]},
        {"tool_calls": [{"index": 1, "id": "b", "function": {"name": "stop", "arguments": "{}"}}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": " 1}"}}]},
    )
    assert reply.tool_calls == [
        {"id": "a", "name": "find", "arguments": '{"q": 1}'},
        {"id": "b", "name": "stop", "arguments": "{}"},
    ]
