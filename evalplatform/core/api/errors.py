"""Turns an exception into the API's one form of error, which is `{code, detail, ...}`."""

import json
from typing import Any

from django.core.exceptions import RequestDataTooBig, SuspiciousOperation, ValidationError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions

from evalplatform.core.api.validation import refusal_from
from evalplatform.core.errors import NotFound, Refusal, TooLarge
from evalplatform.core.text.cleaning import excerpt


def handle_exception(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    """The REST framework calls this for any exception in a view. None lets it become a 500."""
    refusal = _as_refusal(error)
    if refusal is None:
        return None
    return refusal_response(refusal)


def refusal_response(refusal: Refusal) -> HttpResponse:
    # The JSON is kept to ASCII, because an error may quote input that UTF-8 cannot encode.
    body = json.dumps(refusal.as_json())
    response = HttpResponse(body, content_type="application/json", status=refusal.status)
    if refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    if "retry_after" in refusal.extra:
        response["Retry-After"] = refusal.extra["retry_after"]
    return response


def _as_refusal(error: Exception) -> Refusal | None:
    match error:
        case Refusal():
            return error
        case ValidationError() | exceptions.ValidationError():
            return refusal_from(error)
        case Http404():
            return NotFound(_("Not found."))
        case RequestDataTooBig():
            return TooLarge(_("The request is too large."))
        case SuspiciousOperation():
            return Refusal(str(error))
        case exceptions.APIException():
            refusal = Refusal(str(error.detail), code=error.default_code)
            refusal.status = error.status_code
            return refusal
    return None


@csrf_exempt
def unknown_route(request: HttpRequest) -> HttpResponse:
    if request.path.startswith("/api/public/"):
        return unknown_langfuse_route(request)
    detail = _("No such route.")
    if not request.path.endswith("/"):
        detail = _("No such route. Routes end with a slash.")
    return JsonResponse(NotFound(detail).as_json(), status=404)


def unknown_langfuse_route(request: HttpRequest) -> HttpResponse:
    detail = _(
        "%(route)s is not among the Langfuse routes that evalplatform serves. It takes traces and scores, "
        "and serves prompts. Everything else is in its own API, under /api/v1/."
    ) % {"route": f"{request.method} {excerpt(request.path)}"}
    # The Langfuse SDKs log `message`.
    return refusal_response(NotFound(detail, code="unknown_langfuse_route", message=detail))
