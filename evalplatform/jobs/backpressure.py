"""Sends a streamed response only as fast as its client reads it. Only the web process may import this."""

import asyncio
from typing import Any

from daphne.server import Server


class SendBuffer:
    """Twisted tells this when a connection's buffer has filled, and when it has drained or closed."""

    def __init__(self) -> None:
        self.has_room = asyncio.Event()
        self.has_room.set()

    def pauseProducing(self) -> None:
        self.has_room.clear()

    def resumeProducing(self) -> None:
        self.has_room.set()

    def stopProducing(self) -> None:
        self.has_room.set()


class BackpressureServer(Server):
    """Daphne itself takes each part at once, and so would hold a slow reader's whole download in memory."""

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        # A request loses its channel when its client disconnects.
        if not message.get("more_body") or not protocol.channel:
            await super().handle_reply(protocol, message)
            return
        buffer = SendBuffer()
        protocol.registerProducer(buffer, streaming=True)
        try:
            await super().handle_reply(protocol, message)
            await buffer.has_room.wait()
        finally:
            if protocol.channel:
                protocol.unregisterProducer()
