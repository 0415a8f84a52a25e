"""A request that names a key is carried out once, and a repeat of it gets the first response."""

import base64
import hashlib
import json
import time
from collections.abc import Callable
from datetime import timedelta

from cryptography.fernet import Fernet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from evalplatform.core.db.connections import release_connection
from evalplatform.core.erasure.words import ERASED
from evalplatform.core.errors import Conflict
from evalplatform.core.models import IdempotentRequest

HEADER = "Idempotency-Key"
FORM_FIELD = "_idempotency_key"
KEPT_FOR = timedelta(hours=24)
WAIT_SECONDS = 30
POLL_SECONDS = 0.05
REPLAYED_HEADERS = ["Content-Type", "Location"]


def handle_once(
    request: HttpRequest, key: str, body: object, handle: Callable[[], HttpResponseBase]
) -> HttpResponseBase:
    """Returns what `handle` does, or the stored response if this request has been handled before.

    `body` is the parsed body, and `handle` must return a rendered response.
    """
    identity = _identity(request, key, body)
    digest = salted_hmac("idempotency.digest", identity, algorithm="sha256").hexdigest()
    # A response may hold a new token. Only someone who has the whole request can decrypt it.
    secret = salted_hmac("idempotency.cipher", identity, algorithm="sha256").digest()
    cipher = Fernet(base64.urlsafe_b64encode(secret))

    row = _claim(digest)
    if row.response == ERASED:
        raise Conflict(_("This was already sent, and its response is no longer kept."), code="repeated")
    if row.response:
        return _response_from_json(cipher.decrypt(row.response))

    claim = IdempotentRequest.objects.filter(pk=row.pk)
    try:
        response = handle()
    except Exception:
        claim.delete()
        raise
    if response.status_code >= 400:
        # Nothing was made, so the request may be tried again.
        claim.delete()
    else:
        encrypted = cipher.encrypt(_response_as_json(response))
        claim.update(response=encrypted.decode())
    return response


def _identity(request: HttpRequest, key: str, body: object) -> str:
    """Returns what makes two requests the same. One key with another user, address or body is not."""
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            content_hash = hashlib.sha256(upload.read()).hexdigest()
            files.append([name, upload.name, content_hash])
            upload.seek(0)
    return json.dumps([request.user.pk, key, request.get_full_path(), body, files], sort_keys=True)


def _claim(digest: str) -> IdempotentRequest:
    """Returns a new row with no response, or waits until an earlier request's row has its response."""
    IdempotentRequest.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        row, is_new = IdempotentRequest.objects.get_or_create(digest=digest)
        if is_new or row.response:
            return row
        release_connection()
        time.sleep(POLL_SECONDS)
    raise Conflict(
        _("This was already sent, and has not finished. Reload the page to see whether it took effect."),
        code="in_progress",
    )


def _response_as_json(response: HttpResponseBase) -> bytes:
    """A streamed response cannot be stored, so it is written as null."""
    if not isinstance(response, HttpResponse):
        return b"null"
    stored = {
        "status": response.status_code,
        "headers": {name: response[name] for name in REPLAYED_HEADERS if name in response},
        "content": response.content.decode(),
    }
    return json.dumps(stored).encode()


def _response_from_json(text: bytes) -> HttpResponse:
    stored = json.loads(text)
    if stored is None:
        raise Conflict(_("This was already sent, and its stream cannot be sent again."), code="repeated")
    response = HttpResponse(stored["content"], status=stored["status"], headers=stored["headers"])
    response["Idempotent-Replayed"] = "true"
    return response
