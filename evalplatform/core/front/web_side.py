"""Feeds Daphne the connections that the front hands over. Only the web process may import this."""

import asyncio
import ctypes
import gc
import io
from typing import Any

from daphne.http_protocol import WebRequest
from daphne.server import Server, reactor

from evalplatform.core.front.handover import PEER_HEADER, SIZE_HEADER, Handover

BODY_PIECE_BYTES = 2**18
CLEAN_UP_ABOVE_BYTES = 8 * 2**20
# By then Django has closed the request.
CLEAN_UP_AFTER_SECONDS = 0.1


class AdmittedRequest(WebRequest):
    """Leaves the body to Django. Twisted would write it to a file, and parse a form on the event loop."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments, parsePOSTFormSubmission=False)

    def gotLength(self, length: int | None) -> None:
        self.content = io.BytesIO()

    def process(self) -> None:
        (size,) = self.requestHeaders.getRawHeaders(SIZE_HEADER, ["0"])
        if int(size) > CLEAN_UP_ABOVE_BYTES:
            self.notifyFinish().addBoth(_clean_up_soon)
        super().process()
        # Daphne has now copied the whole body into the application's queue.
        self.content = io.BytesIO()

    def basic_error(self, status: int, status_text: bytes, body: str) -> None:
        """Daphne's 500, mostly for want of memory, is HTML. A broken link makes the front answer 503."""
        if status != 500:
            super().basic_error(status, status_text, body)
        elif self.transport:
            self.transport.abortConnection()


def _clean_up_soon(outcome: object) -> None:
    reactor.callLater(CLEAN_UP_AFTER_SECONDS, _give_memory_back)


def _give_memory_back() -> None:
    """Without this, each large request would add to what the last one left.

    A request is held in cycles, and glibc keeps what each thread has freed for that thread's own use.
    """
    gc.collect()
    c_library = ctypes.CDLL(None)
    if hasattr(c_library, "malloc_trim"):
        c_library.malloc_trim(0)


def serve_handed_connections(server: Server, handover: Handover) -> None:
    """Call this once the server is ready, before its reactor runs."""
    server.proxy_forwarded_address_header = PEER_HEADER
    server.request_buffer_size = BODY_PIECE_BYTES
    # Only the front closes an idle connection, so none closes just as a request is sent on it.
    server.http_factory.timeOut = None

    def take() -> None:
        connection, already_read = handover.take()
        with connection:
            transport = reactor.adoptStreamConnection(
                connection.fileno(), connection.family, server.http_factory
            )
        transport.protocol.requestFactory = AdmittedRequest
        if already_read:
            transport.protocol.dataReceived(already_read)

    asyncio.get_event_loop().add_reader(handover.fileno(), take)
