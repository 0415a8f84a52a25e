"""Reads that programs make all day, answered ahead of Django's middleware and on threads of their own."""

import asyncio
import io
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.core.handlers.asgi import ASGIRequest
from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpResponse

View = Callable[..., HttpResponse]
views: dict[re.Pattern[str], View] = {}
"""By path. Each must also have an ordinary route, which takes whatever is not a plain success."""


class Shortcuts:
    def __init__(self, application: Any) -> None:
        self._application = application
        # Each keeps its connection.
        self._threads = ThreadPoolExecutor(2, "shortcut")

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        for pattern, view in views.items():
            if scope["method"] == "GET" and (match := pattern.fullmatch(scope["path"])):
                asking = self._threads.submit(_try, view, scope, match.groupdict())
                if response := await asyncio.wrap_future(asking):
                    headers = [(name.encode(), value.encode()) for name, value in response.items()]
                    headers.append((b"Content-Length", b"%d" % len(response.content)))
                    await send(
                        {"type": "http.response.start", "status": response.status_code, "headers": headers}
                    )
                    return await send({"type": "http.response.body", "body": response.content})
        return await self._application(scope, receive, send)


def _try(view: View, scope: dict[str, Any], arguments: dict[str, str]) -> HttpResponse | None:
    try:
        response = view(ASGIRequest(scope, io.BytesIO()), **arguments)
    except DatabaseError:
        connection.close()
        return None
    except Exception:
        return None
    return response if response.status_code < 400 else None
