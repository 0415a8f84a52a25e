"""Stores the export requests that wait at one moment together, ahead of Django's middleware.

One thread takes all that wait, and stores those of each sender in one transaction. So they share its queries
and its wait for the disk, and each gets its 200 only after the commit. Any request that is not plainly good,
and each of a group that fails, is handed on to the ordinary view, which stores it alone or words its error.
"""

import asyncio
import io
import logging
import queue
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.core.handlers.asgi import ASGIRequest
from django.db import Error as DatabaseError
from django.db import connection

from evalplatform.core.accounts.tokens import user_for_header
from evalplatform.core.errors import Refusal
from evalplatform.core.models import User
from trajectories.actions import receive_batch
from trajectories.otlp.batches import SpanBatch
from trajectories.otlp.views import JSON, PROTOBUF, read_batch
from trajectories.storage.locking import without_long_waits

logger = logging.getLogger(__name__)

PATH = re.compile(r"(?:/api/public/otel)?/v1/(?P<signal>traces|logs)/?")
# A larger request, as sent or once unpacked, would keep the others waiting. A group ends at this size too.
MAX_BYTES = 2**20
EMPTY_ANSWERS = {PROTOBUF: b"", JSON: b"{}"}


@dataclass
class WaitingExport:
    scope: dict[str, Any]
    signal: str
    body: bytes
    outcome: Future[str | None] = field(default_factory=Future)
    """This gets the request's content type once it is stored, or None if it is to be handed on."""


@dataclass
class SenderGroup:
    batch: SpanBatch = field(default_factory=SpanBatch)
    exports: list[tuple[WaitingExport, str]] = field(default_factory=list)
    """Each comes with its content type."""


class GroupedExports:
    """Wraps the ASGI application."""

    def __init__(self, application: Any) -> None:
        self._application = application
        self._waiting: queue.SimpleQueue[WaitingExport] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        match = PATH.fullmatch(scope["path"]) if scope["method"] == "POST" else None
        if match is None:
            await self._application(scope, receive, send)
            return
        messages = await _first_messages(receive)
        if messages[-1]["type"] == "http.request" and not messages[-1].get("more_body"):
            body = b"".join(message.get("body", b"") for message in messages)
            if content_type := await self._store(WaitingExport(scope, match["signal"], body)):
                await _acknowledge(send, content_type)
                return

        async def receive_again() -> Any:
            return messages.pop(0) if messages else await receive()

        await self._application(scope, receive_again, send)

    async def _store(self, export: WaitingExport) -> str | None:
        if self._thread is None:
            thread = threading.Thread(target=self._keep_storing, name="exports", daemon=True)
            thread.start()
            self._thread = thread
        self._waiting.put(export)
        return await asyncio.wrap_future(export.outcome)

    def _keep_storing(self) -> None:
        while True:
            # Short of memory, even logging fails. Without this thread, later exports would wait for ever.
            with suppress(MemoryError):
                self._store_next_group()

    def _store_next_group(self) -> None:
        exports: list[WaitingExport] = []
        try:
            exports.extend(self._next_group())
            store_together(exports)
        except DatabaseError:
            # The database may only have restarted, and the next group connects again.
            with suppress(DatabaseError):
                connection.close()
        except Exception:
            logger.exception("A group of exports could not be stored, and each is tried alone")
        finally:
            for export in exports:
                if not export.outcome.done():
                    export.outcome.set_result(None)

    def _next_group(self) -> Iterator[WaitingExport]:
        """Waits for a request, and yields it with those that wait behind it."""
        byte_count = 0
        while byte_count < MAX_BYTES:
            export = self._waiting.get()
            # A request whose sender has gone away is left out.
            if export.outcome.set_running_or_notify_cancel():
                byte_count += len(export.body)
                yield export
            if self._waiting.empty():
                return


async def _first_messages(receive: Any) -> list[dict[str, Any]]:
    """Receives until the body ends, the sender goes away, or the body proves to be large."""
    messages = []
    byte_count = 0
    while byte_count <= MAX_BYTES:
        messages.append(await receive())
        byte_count += len(messages[-1].get("body", b""))
        if not messages[-1].get("more_body"):
            break
    return messages


async def _acknowledge(send: Any, content_type: str) -> None:
    body = EMPTY_ANSWERS[content_type]
    headers = [(b"Content-Type", content_type.encode()), (b"Content-Length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def store_together(exports: list[WaitingExport]) -> None:
    """Stores the exports that are plainly good, and gives those their outcome."""
    senders: dict[str, User] = {}
    groups: dict[str, SenderGroup] = defaultdict(SenderGroup)
    for export in exports:
        try:
            request = ASGIRequest(export.scope, io.BytesIO(export.body))
            request.get_host()
            authorization = request.META.get("HTTP_AUTHORIZATION", "")
            if authorization not in senders:
                senders[authorization] = user_for_header(authorization)
            batch = read_batch(request, export.signal, max_bytes=MAX_BYTES)
        except (Refusal, SuspiciousOperation, UnicodeDecodeError):
            continue
        if not batch.rejections:
            group = groups[authorization]
            group.batch.spans += batch.spans
            group.batch.events += batch.events
            group.exports.append((export, request.content_type or ""))

    for authorization, group in groups.items():
        with suppress(Refusal), without_long_waits():
            receive_batch(actor=senders[authorization], batch=group.batch)
            for export, content_type in group.exports:
                export.outcome.set_result(content_type)
