"""Reads a request's body, and refuses it as early as it can: by its length, its sender, or the room left."""

import asyncio
import re
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import islice

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError
from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalplatform.core.front.allowance import BodyShare
from evalplatform.core.web.bodies import too_large

# Anyone may send this much, as a login form must. It is counted only once it has all arrived.
FREE_BYTES = 2**16
STALL_SECONDS = 15
ARRIVAL_SECONDS = 300
UNPACK_STEP_BYTES = 2**18
COMPRESSED_ENCODINGS = ("gzip", "deflate")
# This is an entry of a ZIP file's directory, up to its unpacked size. A workbook is such a file.
ZIP_ENTRY = re.compile(rb"PK\x01\x02.{20}(.{4})", re.DOTALL)
MAX_ZIP_ENTRIES = 1000
# Two of this size do not fit in the allowance together, and one does.
MAX_ZIP_SHARE_BYTES = 64 * 2**20


class TooSlow(Refusal):
    status = 408
    code = "too_slow"


@dataclass(frozen=True)
class AdmittedBody:
    content: bytearray = field(default_factory=bytearray)
    size: int = 0
    """It counts as this many bytes, which for a compressed body is what it grows to."""


class BodyReader:
    """`require_sender` refuses a request that has neither a good token nor a session."""

    def __init__(
        self,
        request: web.BaseRequest,
        *,
        limit: int,
        share: BodyShare,
        require_sender: Callable[[], Awaitable[None]],
    ) -> None:
        self._request = request
        self._limit = limit
        self._share = share
        self._require_sender = require_sender
        self._knows_sender = False

    async def read(self) -> AdmittedBody:
        await self._check_head()
        self._invite_body()
        try:
            async with asyncio.timeout(ARRIVAL_SECONDS):
                body = await self._receive()
        except TimeoutError:
            raise TooSlow(_("The request's body arrived too slowly. Nothing was stored.")) from None
        except (web.RequestPayloadError, HttpProcessingError):
            raise Refusal(_("The request's body is cut short or wrongly framed.")) from None
        self._share.grow_to(len(body))
        encoding = self._request.headers.get("Content-Encoding", "").strip().lower()
        if encoding in COMPRESSED_ENCODINGS:
            await self._count_unpacked(body)
        elif self._request.content_type == "multipart/form-data":
            await self._count_workbooks(body)
        return AdmittedBody(body, self._share.size)

    async def _check_head(self) -> None:
        length = self._request.content_length
        if length is None:
            if "Authorization" in self._request.headers:
                await self._check_sender()
            return
        if length > self._limit:
            raise too_large(self._limit)
        if length > FREE_BYTES:
            await self._check_sender()
        self._share.require_room_for(length)

    async def _check_sender(self) -> None:
        if not self._knows_sender:
            await self._require_sender()
            self._knows_sender = True

    def _invite_body(self) -> None:
        is_waiting = self._request.headers.get("Expect", "").lower() == "100-continue"
        if is_waiting and self._request.version == HttpVersion11 and self._request.transport:
            self._request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    async def _receive(self) -> bytearray:
        body = bytearray()
        while not self._request.content.at_eof():
            async with asyncio.timeout(STALL_SECONDS):
                piece = await self._request.content.readany()
            await self._admit(len(body) + len(piece))
            body += piece
        return body

    async def _admit(self, size: int, *, is_unpacked: bool = False) -> None:
        if size > self._limit:
            raise too_large(self._limit, is_unpacked=is_unpacked)
        if size > FREE_BYTES:
            await self._check_sender()
            self._share.grow_to(size)

    async def _count_workbooks(self, body: bytearray) -> None:
        """Counts the sizes that the files declare, past which they are never unpacked."""
        entries = islice(ZIP_ENTRY.finditer(body), MAX_ZIP_ENTRIES)
        sizes = [int.from_bytes(entry[1], "little") for entry in entries]
        size = min(sum(sizes), MAX_ZIP_SHARE_BYTES)
        if len(sizes) == MAX_ZIP_ENTRIES:
            size = MAX_ZIP_SHARE_BYTES
        if size > FREE_BYTES:
            await self._check_sender()
            self._share.grow_to(size)

    async def _count_unpacked(self, body: bytearray) -> None:
        """Unpacks the body in steps and keeps only its size. Other requests are served between the steps."""
        # These window bits take the header of either gzip or zlib.
        unpacker = zlib.decompressobj(32 + zlib.MAX_WBITS)
        size = 0
        position = 0
        while not unpacker.eof:
            packed = unpacker.unconsumed_tail
            if not packed:
                packed = bytes(body[position : position + UNPACK_STEP_BYTES])
                position += len(packed)
            try:
                grown = len(unpacker.decompress(packed, UNPACK_STEP_BYTES))
            except zlib.error:
                break
            if not packed and not grown:
                break
            size += grown
            await self._admit(size, is_unpacked=True)
            await asyncio.sleep(0)
        if not unpacker.eof or unpacker.unused_data or position < len(body):
            # It is damaged, or has further parts. The view will judge it, and may unpack up to the limit.
            await self._admit(self._limit)
        self._share.grow_to(size)
