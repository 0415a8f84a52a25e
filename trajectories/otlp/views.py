"""Serves OTLP/HTTP, whose statuses and error bodies are the protocol's and not this API's."""

import gzip
import io
import json
import logging
import zlib
from typing import Any

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from evalplatform.core.accounts.roles import Ability, require
from evalplatform.core.accounts.tokens import require_token, user_for_header
from evalplatform.core.db.faults import refusal_for
from evalplatform.core.errors import Refusal
from evalplatform.core.models import User
from evalplatform.core.text.canonical import DECODER
from evalplatform.core.text.cleaning import storable
from evalplatform.core.web.bodies import too_large
from trajectories.actions import receive_batch
from trajectories.otlp import MAX_BODY_BYTES, from_json, from_protobuf
from trajectories.otlp.batches import SpanBatch

logger = logging.getLogger(__name__)

PROTOBUF = "application/x-protobuf"
JSON = "application/json"
ERROR_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    503: {"Retry-After": "2"},
}
RPC_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    405: code_pb2.UNIMPLEMENTED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}


def _refusal(status: int, code: str, detail: str) -> Refusal:
    refusal = Refusal(detail, code=code)
    refusal.status = status
    return refusal


@csrf_exempt
def export(request: HttpRequest, signal: str) -> HttpResponse:
    """Stores one export request. `signal` is "traces" or "logs"."""
    try:
        if request.method != "POST":
            raise _refusal(405, "method_not_allowed", _("Send this route a POST."))
        sender = _sender(request)
        batch = read_batch(request, signal, MAX_BODY_BYTES)
        if batch.rejections and len(batch.rejections) == batch.record_count:
            raise Refusal(batch.rejection_message)
        receive_batch(actor=sender, batch=batch)
    except Refusal as refusal:
        return report_refusal(request, refusal)
    except DatabaseError as error:
        unavailable = refusal_for(error)
        if unavailable:
            logger.warning("Spans could not be stored: %s", error)
            return report_refusal(request, unavailable)
        logger.exception("Spans could not be stored")
        # An exporter sends a batch again after a 503, and drops it after a 500.
        return _error_response(request, 503, _("The database is not answering. Nothing was stored."))
    return _encoded(request, _success(batch, signal))


def _success(batch: SpanBatch, signal: str) -> Any:
    """Returns the protocol's answer, which tells of any records that were rejected."""
    answer: Any = ExportTraceServiceResponse() if signal == "traces" else ExportLogsServiceResponse()
    if not batch.rejections:
        return answer
    if signal == "traces":
        answer.partial_success.rejected_spans = len(batch.rejections)
    else:
        answer.partial_success.rejected_log_records = len(batch.rejections)
    answer.partial_success.error_message = storable(batch.rejection_message)
    return answer


@require_GET
def projects(request: HttpRequest) -> HttpResponse:
    """Answers the request with which the Langfuse SDKs check their keys."""
    require_token(request.headers.get("Authorization", ""), Ability.FETCH_PROMPTS)
    project = {"id": "evalplatform", "name": "evalplatform"}
    return JsonResponse({"data": [{**project, "organization": project, "metadata": {}}]})


def _sender(request: HttpRequest) -> User:
    user = user_for_header(request.headers.get("Authorization", ""))
    require(user, Ability.SEND_TRACES)
    return user


def read_batch(request: HttpRequest, signal: str, max_bytes: int) -> SpanBatch:
    if request.content_type not in (PROTOBUF, JSON):
        detail = _("The content type must be %(protobuf)s or %(json)s.") % {
            "protobuf": PROTOBUF,
            "json": JSON,
        }
        raise _refusal(415, "unsupported_media_type", detail)
    body = read_body(request, max_bytes)
    if request.content_type == PROTOBUF:
        return from_protobuf.read_traces(body) if signal == "traces" else from_protobuf.read_logs(body)
    document = json_in(body)
    # Unknown fields are to be ignored, but a 200 for a body with no known one would lose it unseen.
    if isinstance(document, dict) and document and not document.keys() & from_json.SIGNALS:
        raise Refusal(_("The body has neither “resourceSpans” nor “resourceLogs”."))
    return from_json.read_export(document, SpanBatch())


def json_in(body: bytes) -> Any:
    try:
        return DECODER.decode(body.decode("utf-8-sig", "surrogatepass"))
    except RecursionError:
        raise Refusal(_("The JSON is nested too deeply.")) from None
    except ValueError as error:
        raise Refusal(_("The body is not JSON: %(cause)s") % {"cause": error}) from None


def read_body(request: HttpRequest, limit: int) -> bytes:
    """Returns the body, decompressed. The limit on size holds both before and after that."""
    encoding = request.headers.get("Content-Encoding", "").strip().lower() or "identity"
    if encoding not in ("identity", "gzip", "deflate"):
        raise _refusal(
            415, "unsupported_media_type", _("The content encoding must be gzip, deflate or none.")
        )
    body = _within_limit(request.read(limit + 1), limit)
    try:
        if encoding == "gzip":
            return _within_limit(gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1), limit)
        if encoding == "deflate":
            inflater = zlib.decompressobj()
            body = _within_limit(inflater.decompress(body, limit + 1), limit)
            if not inflater.eof:
                raise EOFError(_("It ends early."))
    except (OSError, EOFError, zlib.error) as error:
        values = {"encoding": encoding, "cause": error}
        raise Refusal(_("The body is not valid %(encoding)s: %(cause)s") % values) from None
    return body


def _within_limit(body: bytes, limit: int) -> bytes:
    if len(body) > limit:
        raise too_large(limit, is_unpacked=True)
    return body


def report_refusal(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    return _error_response(request, refusal.status, refusal.detail)


def _error_response(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    code = RPC_CODES.get(status, code_pb2.INVALID_ARGUMENT)
    response = _encoded(request, status_pb2.Status(code=code, message=storable(detail)), status)
    for name, value in ERROR_HEADERS.get(status, {}).items():
        response[name] = value
    return response


def _encoded(request: HttpRequest, answer: Message, status: int = 200) -> HttpResponse:
    if request.content_type == PROTOBUF:
        return HttpResponse(answer.SerializeToString(), content_type=PROTOBUF, status=status)
    return HttpResponse(json.dumps(MessageToDict(answer)), content_type=JSON, status=status)
