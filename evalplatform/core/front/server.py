"""Decides what becomes of each request that reaches the port."""

import asyncio
import io
import logging
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from urllib.parse import unquote

from aiohttp import web
from aiohttp.http import HttpProcessingError
from django.contrib.auth.models import AnonymousUser
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import CsrfViewMiddleware
from django.utils import translation

from evalplatform.core.errors import Refusal
from evalplatform.core.front.admission import AdmittedBody, BodyReader
from evalplatform.core.front.allowance import Allowance
from evalplatform.core.front.forwarding import Forwarder
from evalplatform.core.front.handover import Handover
from evalplatform.core.web import bodies
from evalplatform.core.web.fast_routes import FastRoutes

logger = logging.getLogger(__name__)

# This is longer than nginx keeps an idle connection, so that nginx never uses one that is being closed.
IDLE_SECONDS = 75
# Many clients read no response until they have sent everything, so a refused body is thrown away this long.
DISCARD_SECONDS = 30
MAX_LINE_BYTES = 2**14
STOP_SECONDS = 1

RequestObserver = Callable[[str, str, dict[str, Any]], None]


class FrontServer:
    """`observe` is told of each request that the front answers itself, as Daphne tells it of the others."""

    def __init__(self, handover: Handover, observe: RequestObserver) -> None:
        self._observe = observe
        self._fast_routes = FastRoutes()
        self._allowance = Allowance()
        self._forwarder = Forwarder(handover)
        self._first_request_timers: dict[web.RequestHandler, asyncio.TimerHandle] = {}

    async def serve(self, listener: socket.socket, on_alive: Callable[[], None]) -> None:
        """Serves until SIGTERM, and calls `on_alive` every second."""
        loop = asyncio.get_running_loop()
        logger.addFilter(_is_our_fault)
        server = web.Server(
            self._handle,
            handler_cancellation=True,
            logger=logger,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=IDLE_SECONDS,
            lingering_time=DISCARD_SECONDS,
            max_line_size=MAX_LINE_BYTES,
            max_field_size=MAX_LINE_BYTES,
        )
        port = await loop.create_server(partial(self._accept, server), sock=listener, backlog=1024)
        beating = asyncio.create_task(_keep_calling(on_alive))
        loop.add_signal_handler(signal.SIGTERM, beating.cancel)
        await asyncio.wait([beating])
        port.close()
        server.pre_shutdown()
        await server.shutdown(STOP_SECONDS)

    def _accept(self, server: web.Server) -> web.RequestHandler:
        """aiohttp would wait for ever for a connection's first request."""
        connection = server()
        timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._close_unused, connection)
        self._first_request_timers[connection] = timer
        return connection

    def _close_unused(self, connection: web.RequestHandler) -> None:
        del self._first_request_timers[connection]
        connection.force_close()

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        began = time.monotonic()
        timer = self._first_request_timers.pop(incoming.protocol, None)
        if timer:
            timer.cancel()
        try:
            request = _django_request(incoming)
        except (ValueError, LookupError):
            return web.Response(status=400, text="The request's address or content type is malformed.")

        try:
            answer = await self._fast_routes.answer(request)
            if answer is None:
                return await self._pass_on(incoming, request)
        except Refusal as refusal:
            answer = await asyncio.to_thread(_report, request, refusal)

        details = {
            "method": incoming.method,
            "path": incoming.raw_path,
            "status": answer.status_code,
            "time_taken": time.monotonic() - began,
            "client": f"{incoming.remote}:0",
        }
        self._observe("http", "complete", details)
        headers = {"Server": "evalplatform", **answer.headers}
        response = web.Response(status=answer.status_code, headers=headers, body=answer.content)
        if not incoming.content.at_eof():
            response.force_close()
        return response

    async def _pass_on(self, incoming: web.BaseRequest, request: HttpRequest) -> web.StreamResponse:
        # Each request is a task of its own, so the language holds only for this one.
        translation.activate(request.LANGUAGE_CODE)
        if incoming.headers.get("Upgrade", "").lower() == "websocket" and not incoming.body_exists:
            await self._forwarder.give_socket(incoming)
            # The connection is no longer ours, so this is never sent.
            return web.Response()

        with ExitStack() as holding:
            body = AdmittedBody()
            if incoming.body_exists:
                reader = BodyReader(
                    incoming,
                    limit=bodies.limit_for(request),
                    share=holding.enter_context(self._allowance.share()),
                    require_sender=partial(self._fast_routes.read, bodies.require_sender, request),
                )
                body = await reader.read()
            return await self._forwarder.forward(incoming, body, on_handled=holding.close)


def _django_request(incoming: web.BaseRequest) -> HttpRequest:
    """Returns the request without its body. It raises `ValueError` for an address that is not ASCII."""
    path, _mark, query = incoming.raw_path.encode("ascii").partition(b"?")
    scope = {
        "type": "http",
        "method": incoming.method,
        "path": unquote(path.decode()),
        "query_string": query,
        "headers": [(name.lower(), value) for name, value in incoming.raw_headers],
    }
    request = ASGIRequest(scope, io.BytesIO())
    request.LANGUAGE_CODE = translation.get_language_from_request(request)
    return request


def _report(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    request.user = AnonymousUser()
    # A notice has a form to change the language, which must carry the browser's CSRF token.
    CsrfViewMiddleware(HttpResponse).process_request(request)
    with translation.override(request.LANGUAGE_CODE):
        return bodies.report(request, refusal)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for a malformed request, with the line at fault, which may hold a secret."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


async def _keep_calling(on_alive: Callable[[], None]) -> None:
    while True:
        on_alive()
        await asyncio.sleep(1)
