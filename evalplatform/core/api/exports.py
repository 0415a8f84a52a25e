"""Sends an export as a file, and describes the query and the response of a route that does so.

An export is written to a temporary file first, and streamed from there. So the database is read at its own
pace and not at the client's, and a refusal is still an error with a status, never half of a file.
"""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import IO

from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers

from evalplatform.core.db.connections import release_connection
from evalplatform.core.tables.writing import CONTENT_TYPES, Table, write_table

_MEDIA_TYPES = [content_type.partition(";")[0] for content_type in CONTENT_TYPES.values()]
EXPORT_RESPONSES = {(200, media_type): OpenApiTypes.BINARY for media_type in _MEDIA_TYPES}
MAX_BYTES_IN_MEMORY = 2**20


class ExportSerializer(serializers.Serializer):
    format = serializers.ChoiceField(list(CONTENT_TYPES), default="csv")


class ExportResponse(FileResponse):
    block_size = 2**16

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Under ASGI, Django's own method would read the whole file into a list before sending any of it."""
        blocks = iter(self)
        while block := await asyncio.to_thread(next, blocks, b""):
            yield block


def download_file(
    write: Callable[[IO[bytes]], None], filename: str, content_type: str | None = None
) -> ExportResponse:
    """Sends what `write` writes. Without a content type, the file's name decides it."""
    # The response closes the file, and that deletes it.
    file = tempfile.SpooledTemporaryFile(MAX_BYTES_IN_MEMORY)  # noqa: SIM115
    try:
        write(file)
    except BaseException:
        file.close()
        raise
    file.seek(0)
    # Otherwise the request would keep its connection until the client had read everything.
    release_connection()
    return ExportResponse(file, as_attachment=True, filename=filename, content_type=content_type)


def download(table: Table, name: str, file_type: str) -> ExportResponse:
    write = partial(write_table, table, file_type)
    return download_file(write, f"{name}.{file_type}", CONTENT_TYPES[file_type])
