"""Turns a refusal into a response: JSON for the API, and a notice for a page."""

import logging
import sys
from collections.abc import Callable

from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.views import defaults

from evalplatform.core.api.errors import refusal_response
from evalplatform.core.db.faults import refusal_for
from evalplatform.core.errors import Refusal, Unavailable
from evalplatform.core.web.bodies import limit_for, report, too_large

logger = logging.getLogger(__name__)

Handler = Callable[[HttpRequest], HttpResponse]


class RefusalMiddleware:
    """Refuses requests that no view could use, and reports what a page's action refused."""

    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        try:
            _check_address(request)
            _check_size(request)
        except Refusal as refusal:
            return report(request, refusal)
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Refusal):
            return report(request, error)
        refusal = _temporary_refusal(error)
        if refusal is None:
            return None
        logger.warning("%s was answered with 503: %r", request.path, error)
        return report(request, refusal)


def server_error(request: HttpRequest) -> HttpResponse:
    """Django calls this for an error that nothing has handled, which may come from another middleware."""
    refusal = _temporary_refusal(sys.exception())
    if refusal:
        # The notice would ask the database who the user is.
        request.user = AnonymousUser()
        return report(request, refusal)
    if not request.path.startswith("/api/"):
        return defaults.server_error(request)
    failure = Refusal(_("The server failed. Its log has the cause."), code="server_error")
    failure.status = 500
    return refusal_response(failure)


def _temporary_refusal(error: BaseException | None) -> Unavailable | None:
    if isinstance(error, MemoryError):
        return Unavailable(_("The server is short of memory. Try again later."), code="overloaded")
    return refusal_for(error)


def _check_address(request: HttpRequest) -> None:
    if "\x00" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
        raise Refusal(_("The address holds a NUL character."))


def _check_size(request: HttpRequest) -> None:
    """The front has done this already, unless another server runs the application."""
    limit = limit_for(request)
    length = str(request.META.get("CONTENT_LENGTH", ""))
    if length.isdecimal() and int(length) > limit:
        raise too_large(limit)
