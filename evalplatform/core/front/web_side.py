"""Feeds Daphne the connections that the front hands over. Only the web process may import this."""

import asyncio
import io
from typing import Any

from daphne.http_protocol import WebRequest
from daphne.server import Server, reactor

from evalplatform.core.front.handover import PEER_HEADER, Handover

BODY_PIECE_BYTES = 2**18


class AdmittedRequest(WebRequest):
    """Leaves the body to Django. Twisted would write it to a file, and parse a form on the event loop."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments, parsePOSTFormSubmission=False)

    def gotLength(self, length: int | None) -> None:
        self.content = io.BytesIO()

    def process(self) -> None:
        super().process()
        # Daphne has now copied the whole body into the application's queue.
        self.content = io.BytesIO()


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
