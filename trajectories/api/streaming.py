"""Sends a file while it is still being read from the database."""

from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from evalplatform.core.db.connections import release_connection

JSON_LINES = "application/x-ndjson"


class StreamedLines(StreamingHttpResponse):
    def __init__(self, lines: Iterator[bytes], filename: str) -> None:
        super().__init__(lines, content_type=JSON_LINES)
        self["Content-Disposition"] = str(content_disposition_header(True, filename))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Under ASGI, Django's own method would make every line before it sent the first."""
        lines = iter(self)
        while line := await sync_to_async(_next_line)(lines):
            yield line


def _next_line(lines: Iterator[bytes]) -> bytes:
    try:
        return next(lines, b"")
    finally:
        # A slow client must not keep a connection to the database.
        release_connection()
