"""Answers programs' most frequent reads in the front process, without Django's middleware."""

import asyncio
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse
from django.utils import translation

from evalplatform.core.db.connections import DATABASE_AWAY, reconnecting
from evalplatform.core.db.faults import refusal_for
from evalplatform.core.errors import Refusal

logger = logging.getLogger(__name__)

View = Callable[..., HttpResponse]
views: dict[re.Pattern[str], View] = {}
"""An app registers a view here by its path. It answers GETs with a good token, and only reads.

The view also needs an ordinary route, which takes all other requests.
"""
probes: dict[str, View] = {}
"""These answer anyone, on other threads than `views`, so that they can report a database that hangs."""

Answer = TypeVar("Answer")


class FastRoutes:
    def __init__(self) -> None:
        # Each thread keeps a connection to the database, which no writer can take from it.
        self._threads = ThreadPoolExecutor(max_workers=2, thread_name_prefix="fast-route")

    async def answer(self, request: HttpRequest) -> HttpResponse | None:
        """Returns None for a request that the web process must answer."""
        if request.path in probes:
            return await asyncio.to_thread(probes[request.path], request)
        if request.method != "GET" or "HTTP_AUTHORIZATION" not in request.META or _holds_nul(request):
            return None
        for pattern, view in views.items():
            match = pattern.fullmatch(request.path)
            if match:
                return await self._call(partial(view, **match.groupdict()), request)
        return None

    async def read(self, query: Callable[[HttpRequest], Answer], request: HttpRequest) -> Answer:
        """Runs a query in the request's language. A database that fails makes it raise a refusal."""
        return await asyncio.wrap_future(self._threads.submit(_read, query, request))

    async def _call(self, view: View, request: HttpRequest) -> HttpResponse | None:
        try:
            response = await self.read(view, request)
        except Refusal:
            raise
        except SuspiciousOperation:
            # Django's own handler answers these with a 400.
            return None
        except Exception:
            # The ordinary route may hide the fault by succeeding, many times more slowly.
            logger.exception("The fast route to %s failed", request.path)
            return None
        # The ordinary route knows other ways to log in, and words the refusal.
        return None if response.status_code == 401 else response


def _holds_nul(request: HttpRequest) -> bool:
    return "\x00" in request.path or "%00" in request.META["QUERY_STRING"]


def _read(query: Callable[[HttpRequest], Answer], request: HttpRequest) -> Answer:
    with translation.override(request.LANGUAGE_CODE):
        try:
            return reconnecting(partial(query, request))
        except DATABASE_AWAY as error:
            logger.warning("The database is not answering: %s", error)
            raise refusal_for(error) or error from None
