from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalplatform.jobs.stomp import Frame, FrameReader, ProtocolError

words = st.text("a你:\\\r\n c", max_size=6)
frames = st.builds(
    Frame, st.just("SEND"), st.dictionaries(words, words, max_size=3), st.text("a你\0\n", max_size=6)
)


@given(st.lists(frames, max_size=4), st.integers(1, 30))
def test_frames_survive_any_cutting_of_the_stream(sent, size):
    data = "\n".join(frame.encode() for frame in sent).encode()
    reader = FrameReader()
    received = [
        frame for start in range(0, len(data), size) for frame in reader.feed(data[start : start + size])
    ]
    for frame in received:
        frame.headers.pop("content-length", None)
    assert received == sent


@given(
    st.lists(
        st.sampled_from([b"SEND", b"\n", b"\r\n", b"\0", b":", b"\\", b"\xff", b"content-length:", b"1"])
    )
)
def test_noise_gives_frames_or_a_protocol_error(parts):
    with suppress(ProtocolError):
        assert len(FrameReader().feed(b"".join(parts))) <= parts.count(b"\0")


def test_the_first_of_two_headers_counts_and_connect_is_not_unescaped():
    (frame,) = FrameReader().feed(b"CONNECT\r\npasscode:a\\t:b\r\npasscode:other\r\n\r\n\0")
    assert frame.headers == {"passcode": "a\\t:b"}


@pytest.mark.parametrize(
    "data",
    [b"SEND\nbad\n\n\0", b"SEND\na:\\t\n\n\0", b"SEND\ncontent-length:1\n\nab\0", b"SEND\0", b"x" * 20_000],
    ids=range(5),
)
def test_a_malformed_frame_is_refused(data):
    with pytest.raises(ProtocolError):
        FrameReader().feed(data)
