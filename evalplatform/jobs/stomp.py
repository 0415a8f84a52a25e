"""STOMP 1.2 frames."""

import re
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

MAX_FRAME_BYTES = 16 * 1024
ESCAPES = {"\\": "\\\\", "\r": "\\r", "\n": "\\n", ":": "\\c"}
UNESCAPES = {escaped: plain for plain, escaped in ESCAPES.items()}
# The specification leaves these frames' headers unescaped, for version 1.0's sake.
UNESCAPED_COMMANDS = ("CONNECT", "CONNECTED")
END_OF_HEADERS = re.compile(rb"\r?\n\r?\n")


class ProtocolError(Exception):
    pass


@dataclass(frozen=True)
class Frame:
    command: str
    headers: dict[str, str] = field(default_factory=dict)
    body: str = ""

    def encode(self) -> str:
        headers = (
            {**self.headers, "content-length": str(len(self.body.encode()))} if self.body else self.headers
        )
        table = {} if self.command in UNESCAPED_COMMANDS else str.maketrans(ESCAPES)
        lines = [f"{name.translate(table)}:{value.translate(table)}\n" for name, value in headers.items()]
        return f"{self.command}\n{''.join(lines)}\n{self.body}\0"


class FrameReader:
    """A WebSocket message may hold part of a frame, several frames, or only heart-beats."""

    def __init__(self) -> None:
        self._buffer = b""

    def feed(self, data: bytes) -> list[Frame]:
        self._buffer += data
        if len(self._buffer) > MAX_FRAME_BYTES:
            raise ProtocolError(_("A message may hold %(limit)d bytes at most.") % {"limit": MAX_FRAME_BYTES})
        frames = []
        try:
            while frame := self._take_frame():
                frames.append(frame)
        except UnicodeDecodeError:
            raise ProtocolError(_("A frame must be UTF-8.")) from None
        return frames

    def _take_frame(self) -> Frame | None:
        buffer = self._buffer = self._buffer.lstrip(b"\r\n")
        gap = END_OF_HEADERS.search(buffer)
        head = buffer[: gap.start()] if gap else buffer
        if b"\0" in head:
            raise ProtocolError(_("A frame's headers must end with an empty line."))
        if not gap:
            return None
        command, *lines = re.split(r"\r?\n", head.decode())
        headers = _read_headers(lines, escaped=command not in UNESCAPED_COMMANDS)
        length = headers.get("content-length")
        if length is not None and not re.fullmatch(r"[0-9]{1,9}", length):
            raise ProtocolError(_("content-length must be a number."))
        end = gap.end() + int(length) if length else buffer.find(b"\0", gap.end())
        if not 0 <= end < len(buffer):
            return None
        if buffer[end] != 0:
            raise ProtocolError(_("The body is longer than content-length."))
        self._buffer = buffer[end + 1 :]
        return Frame(command, headers, buffer[gap.end() : end].decode())


def _read_headers(lines: list[str], *, escaped: bool) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in lines:
        name, colon, value = line.partition(":")
        if not colon:
            raise ProtocolError(_("A header needs a colon."))
        if escaped:
            name, value = _unescape(name), _unescape(value)
        headers.setdefault(name, value)
    return headers


def _unescape(text: str) -> str:
    try:
        return re.sub(r"\\.?", lambda match: UNESCAPES[match[0]], text)
    except KeyError:
        raise ProtocolError(_("A header has an undefined escape.")) from None
