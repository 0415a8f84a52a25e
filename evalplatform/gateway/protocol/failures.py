"""Says in words why a call failed, and whether another attempt could help."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from evalplatform.core.text.cleaning import excerpt, storable
from evalplatform.core.text.phrases import phrase as _

WRONG_KEY = re.compile(
    r"invalid[ _]api[ _]key|api[ _]key[ _](not[ _]valid|invalid|expired)|valid api key", re.I
)
SPENT_QUOTA = re.compile(
    r"insufficient[ _](quota|balance|credit)|arrearage|credit balance|billing_hard_limit|"
    r"exceeded[ _](your )?current[ _]quota|free ?tier ?only|余额不足",
    re.I,
)
# DashScope and Gemini word a per-minute throttle as OpenAI words a spent quota, but for these signs.
THROTTLE = re.compile(r"#token-limit|Throttling\.|Allocated quota exceeded|RESOURCE_EXHAUSTED", re.I)
DAILY_QUOTA = re.compile(r'"quotaId": ?"\w*PerDay')
RETRY_DELAY = re.compile(r'"retryDelay": "([0-9.]+)s"')
# OpenRouter holds back credit for calls in flight, and frees it when they end.
IN_FLIGHT_BUDGET = re.compile(r"openrouter_in_flight_budget")
PARAMETER = re.compile(r'"param": "([^"]+)"')
RATE_LIMIT_CODE = re.compile(r"rate_limit|too_many_requests")
BAD_REQUEST_CODE = re.compile(r"invalid_|context_length|unsupported_|_policy")
HTML = re.compile(r"\s*<(!doctype|html|head|body|\?xml|h1|title|center|div)", re.I)
# A proxy that gives up on a slow model answers with one of these. The last is Cloudflare's.
TIME_OUT_STATUSES = (408, 504, 524)
TRANSIENT_CODES = ("rate_limited", "provider_error")


class Failure(Exception):
    """A failed attempt. It is `transient` if the same request may succeed later."""

    def __init__(
        self, code: str, message: str, *, transient: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = storable(message)
        self.transient = transient
        self.retry_after = retry_after
        self.response_body = ""
        self.may_be_billed = code in ("timeout", "broke_off", "bad_reply")
        """The model may have worked on the request, even if none of its answer came."""
        self.parameter = ""
        """The provider blames this parameter, where it has a field for that."""

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.response_body, re.I) is not None


def from_response(status: int, headers: Mapping[str, str], text: str, *, in_stream: bool = False) -> Failure:
    """Classifies an error response, whose text has already had the key taken out."""
    is_page = HTML.match(text) is not None
    body = ""
    cause = ""
    if not is_page:
        body, cause = _read_error_body(text)
    retry_after = _retry_after(headers, body)
    code = _classify(status, body, retry_after)

    if is_page:
        cause = _("an HTML page, not an API reply")
    elif code == "wrong_key":
        # The provider's own words would quote part of the key.
        cause = ""
    else:
        cause = storable(excerpt(cause, 400))
    evidence = _("within its reply") if in_stream else f"HTTP {status}"
    if cause:
        evidence = _("%(where)s: %(cause)s") % {"where": evidence, "cause": cause}
    message = _("%(error)s (%(evidence)s)") % {"error": _explanation(code), "evidence": evidence}

    failure = Failure(code, message, transient=code in TRANSIENT_CODES, retry_after=retry_after)
    failure.response_body = body
    failure.may_be_billed = status in TIME_OUT_STATUSES
    blamed = PARAMETER.search(body)
    if blamed:
        failure.parameter = blamed[1]
    return failure


def _classify(status: int, body: str, retry_after: float | None) -> str:
    """Returns the code of the failure."""
    if status == 401 or (status in (400, 403) and WRONG_KEY.search(body)):
        return "wrong_key"
    if status == 402:
        will_pass = retry_after is not None or IN_FLIGHT_BUDGET.search(body)
        return "rate_limited" if will_pass else "quota_spent"
    if status < 500 and _is_spent(body):
        return "quota_spent"
    if status == 429:
        return "rate_limited"
    if status >= 500 or status in (408, 409):
        return "provider_error"
    if status == 403:
        return "access_denied"
    if status == 404:
        return "not_found"
    if status < 400:
        return "redirected"
    return "refused"


def _explanation(code: str) -> str:
    explanations = {
        "wrong_key": _("The provider refused the API key. Enter a valid key for it."),
        "quota_spent": _("The provider's quota or balance is spent. Top it up, then retry."),
        "rate_limited": _("The provider is limiting the rate of calls."),
        "provider_error": _("The provider had an error."),
        "access_denied": _("The provider denied access. Check what the API key may use."),
        "not_found": _("The provider has no such model or address. Check the name and base URL."),
        "redirected": _("The provider answered with a redirect. Use the final address as base URL."),
        "refused": _("The provider refused the request."),
    }
    return explanations[code]


def error_in(chunk: dict[str, Any]) -> Any:
    """Returns the error that a chunk or an event of a 200 response holds, or None."""
    if chunk.get("type") == "error":
        return chunk.get("error") or chunk
    for holder in (chunk, chunk.get("response"), *(chunk.get("choices") or ())):
        if holder and holder.get("error"):
            return holder["error"]
    return None


def from_stream(error: Any, text: str) -> Failure:
    """Classifies an error that came inside a 200 response. `text` is the error as JSON, without the key."""
    fields = error if isinstance(error, dict) else {}
    code = fields.get("code")
    kind = f"{code} {fields.get('type')}"
    if type(code) is int and 400 <= code < 600:
        status = code
    elif WRONG_KEY.search(text):
        status = 401
    elif _is_spent(text):
        status = 402
    elif RATE_LIMIT_CODE.search(kind):
        status = 429
    elif BAD_REQUEST_CODE.search(kind):
        status = 400
    else:
        status = 500
    return from_response(status, {}, text, in_stream=True)


def _is_spent(text: str) -> bool:
    if DAILY_QUOTA.search(text):
        return True
    return SPENT_QUOTA.search(text) is not None and not THROTTLE.search(text)


def not_an_api(text: str) -> Failure:
    if HTML.match(text):
        return Failure(
            "bad_reply", _("The provider sent an HTML page, not an API reply. Check the base URL.")
        )
    message = _("The provider's reply is not in the OpenAI format. Check the base URL. It began: %(text)s")
    return Failure("bad_reply", message % {"text": excerpt(text, 200)})


def broke_off() -> Failure:
    return Failure("broke_off", _("The provider broke off before the answer was complete."), transient=True)


def reported_fault(finish_reason: str) -> Failure:
    message = _("The provider ended the answer with a fault of its own (%(reason)s).")
    return Failure("broke_off", message % {"reason": excerpt(finish_reason)}, transient=True)


def timed_out(seconds: float) -> Failure:
    message = _("The call timed out: the provider sent nothing for %(seconds)g s.") % {"seconds": seconds}
    return Failure("timeout", message, transient=True)


def _read_error_body(text: str) -> tuple[str, str]:
    """Returns the body with its JSON escapes read, and the message within it."""
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        return text, text
    inner = body
    if isinstance(body, list) and body:
        inner = body[0]
    upstream_cause = ""
    # Providers nest their message under some of these names, in this order.
    for name in ("error", "message", "detail"):
        if isinstance(inner, dict) and inner.get(name):
            if not upstream_cause:
                upstream_cause = _upstream_cause(inner.get("metadata"))
            inner = inner[name]
    message = inner if isinstance(inner, str) else text
    if upstream_cause:
        message = f"{message}: {upstream_cause}"
    return json.dumps(body, ensure_ascii=False), message


def _upstream_cause(metadata: Any) -> str:
    """OpenRouter says only "Provider returned error", and puts the model's maker's own words here."""
    raw = metadata.get("raw") if isinstance(metadata, dict) else None
    if not raw:
        return ""
    if not isinstance(raw, str):
        raw = json.dumps(raw, ensure_ascii=False)
    _body, message = _read_error_body(raw)
    return message


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """Returns the seconds that the provider asks us to wait, from the first place that says so readably."""
    in_header = headers.get("retry-after", "")
    in_body = RETRY_DELAY.search(body)
    candidates = [
        _number_in(headers.get("retry-after-ms", "")) / 1000,
        _number_in(in_header),
        _seconds_until(in_header),
        _number_in(in_body[1]) if in_body else math.nan,
    ]
    for seconds in candidates:
        if math.isfinite(seconds):
            return max(0.0, seconds)
    return None


def _number_in(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _seconds_until(http_date: str) -> float:
    try:
        return parsedate_to_datetime(http_date).timestamp() - time.time()
    except (ValueError, OverflowError):
        return math.nan
