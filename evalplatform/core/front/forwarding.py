"""Passes a request to the web process, and its response back to the client."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import TypeVar

from aiohttp import web
from django.utils.translation import gettext as _
from multidict import CIMultiDict

from evalplatform.core.errors import Unavailable
from evalplatform.core.front.admission import AdmittedBody
from evalplatform.core.front.allowance import SMALL_BYTES
from evalplatform.core.front.handover import PEER_HEADER, SIZE_HEADER, Handover

PIECE_BYTES = 2**18
MAX_IDLE_LINKS = 64
HANDOVER_SECONDS = 30
# The front has dealt with these headers of a request, or sets them itself.
NOT_FORWARDED = {
    b"connection",
    b"content-length",
    b"daphne-root-path",
    b"expect",
    b"transfer-encoding",
    b"upgrade",
    PEER_HEADER.lower().encode(),
    SIZE_HEADER.lower().encode(),
}
# With "close", a handshake that fails cannot leave the client on a connection that passes by the front.
WEBSOCKET_HEADERS = b"Upgrade: websocket\r\nConnection: Upgrade, close\r\n"
LINK_BROKEN = (OSError, EOFError, asyncio.LimitOverrunError)

Handed = TypeVar("Handed")


@dataclass(frozen=True)
class WebLink:
    """This is a connection to the web process. It carries one request at a time."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @property
    def is_open(self) -> bool:
        return not self.reader.at_eof() and not self.writer.is_closing()


@dataclass(frozen=True)
class ResponseHead:
    status: int
    headers: CIMultiDict[str]
    is_chunked: bool


class Forwarder:
    def __init__(self, handover: Handover) -> None:
        self._handover = handover
        self._idle: list[WebLink] = []

    async def give_socket(self, request: web.BaseRequest) -> None:
        """Gives the web process the client's own connection, so that a WebSocket costs the front nothing."""
        transport = request.transport
        if transport is None:
            return
        transport.pause_reading()
        descriptor = transport.get_extra_info("socket").fileno()
        await _hand_over(lambda: self._handover.give(descriptor, _head_of(request, WEBSOCKET_HEADERS)))
        transport.abort()

    async def forward(
        self, request: web.BaseRequest, body: AdmittedBody, on_handled: Callable[[], None]
    ) -> web.StreamResponse:
        """Empties `body`, and calls `on_handled` once the web process has begun to answer.

        If the client leaves, this is cancelled and closes the link, by which the view learns of it.
        """
        link = await self._link()
        try:
            head = await _ask(link, request, body)
            on_handled()
            response = await _relay(link, request, head)
        except BaseException:
            link.writer.transport.abort()
            raise
        # Twisted answers a malformed request with no header and no body, and closes the link.
        if head.headers and len(self._idle) < MAX_IDLE_LINKS:
            self._idle.append(link)
        else:
            link.writer.close()
        return response

    async def _link(self) -> WebLink:
        while self._idle:
            link = self._idle.pop()
            if link.is_open:
                return link
            link.writer.close()
        connection = await _hand_over(self._handover.connect)
        reader, writer = await asyncio.open_unix_connection(sock=connection, limit=PIECE_BYTES)
        return WebLink(reader, writer)


async def _hand_over(attempt: Callable[[], Handed]) -> Handed:
    """Waits while the web process has many connections still to take."""
    try:
        async with asyncio.timeout(HANDOVER_SECONDS):
            while True:
                try:
                    return attempt()
                except BlockingIOError:
                    await asyncio.sleep(0.05)
    except OSError:
        raise Unavailable(_("The web process is not answering. Try again later.")) from None


def _head_of(request: web.BaseRequest, own_headers: bytes) -> bytes:
    start = f"{request.method} {request.raw_path} HTTP/1.1\r\n{PEER_HEADER}: {request.remote}\r\n"
    lines = [start.encode(errors="surrogateescape"), own_headers]
    for name, value in request.raw_headers:
        if name.lower() not in NOT_FORWARDED:
            lines.append(b"%s: %s\r\n" % (name, value))
    return b"".join(lines) + b"\r\n"


async def _ask(link: WebLink, request: web.BaseRequest, body: AdmittedBody) -> ResponseHead:
    try:
        if body.size <= SMALL_BYTES:
            return await _exchange(link, request, body)
        exchange = asyncio.create_task(_exchange(link, request, body))
        try:
            return await asyncio.shield(exchange)
        except asyncio.CancelledError:
            # The view works on without its client, so a large body must count until the view has ended.
            await asyncio.gather(exchange, return_exceptions=True)
            raise
    except LINK_BROKEN:
        detail = _("The web process stopped before it answered. The request may have taken effect.")
        raise Unavailable(detail, code="interrupted") from None


async def _exchange(link: WebLink, request: web.BaseRequest, body: AdmittedBody) -> ResponseHead:
    content = body.content
    sizes = f"Content-Length: {len(content)}\r\n{SIZE_HEADER}: {body.size}\r\n" if content else ""
    link.writer.write(_head_of(request, sizes.encode()) + content[:PIECE_BYTES])
    for start in range(PIECE_BYTES, len(content), PIECE_BYTES):
        await link.writer.drain()
        link.writer.write(content[start : start + PIECE_BYTES])
    content.clear()

    written = await link.reader.readuntil(b"\r\n\r\n")
    status_line, *lines = written.decode("latin-1").rstrip("\r\n").split("\r\n")
    headers: CIMultiDict[str] = CIMultiDict()
    for line in lines:
        name, _colon, value = line.partition(":")
        headers.add(name, value.strip())
    is_chunked = headers.pop("Transfer-Encoding", None) is not None
    return ResponseHead(status=int(status_line.split()[1]), headers=headers, is_chunked=is_chunked)


async def _relay(link: WebLink, request: web.BaseRequest, head: ResponseHead) -> web.StreamResponse:
    response = web.StreamResponse(status=head.status, headers=head.headers)
    try:
        await response.prepare(request)
        if request.method != "HEAD" and head.status not in (204, 304):
            async for piece in _body_of(link.reader, head):
                await response.write(piece)
    except LINK_BROKEN:
        # One side has gone. A client must not take a response that was cut short for a whole one.
        link.writer.transport.abort()
        if request.transport:
            request.transport.abort()
    return response


async def _body_of(reader: asyncio.StreamReader, head: ResponseHead) -> AsyncIterator[bytes]:
    if head.is_chunked:
        while size := int(await reader.readuntil(b"\r\n"), 16):
            chunk = await reader.readexactly(size + 2)
            yield chunk[:-2]
        await reader.readexactly(2)
        return
    left = int(head.headers.get("Content-Length", 0))
    while left:
        piece = await reader.read(min(left, PIECE_BYTES))
        if not piece:
            raise EOFError
        left -= len(piece)
        yield piece
