"""Defines the refusals that an action raises, and that a page, the API or a command then reports."""

from typing import Any

from django.utils.translation import ngettext

from evalplatform.core.web.field_labels import error_in_words


class Refusal(Exception):
    """A request cannot be carried out, for a reason that its sender can understand.

    `detail` is a sentence for people, and `code` a word for programs. `field` names the input at fault.
    Any other keyword becomes a key of the API's error.
    """

    status = 400
    code = "invalid"

    def __init__(self, detail: str, *, code: str = "", field: str = "", **extra: Any) -> None:
        # A lazy translation cannot be written as JSON.
        self.detail = str(detail)
        super().__init__(self.detail)
        if code:
            self.code = code
        self.extra = extra
        if field:
            self.extra["fields"] = {field: [self.detail]}

    def as_json(self) -> dict[str, Any]:
        body = {"code": self.code, "detail": self.detail, **self.extra}
        if "fields" in self.extra:
            body["message"] = self._detail_with_labels()
        return body

    def _detail_with_labels(self) -> str:
        """Returns the detail, with each field called what the pages call it."""
        message = self.detail
        for name, errors in self.extra["fields"].items():
            with_name = f"{name}: " + " ".join(errors)
            with_label = " ".join(error_in_words(name, error) for error in errors)
            message = message.replace(with_name, with_label, 1)
        return message


class NotAuthenticated(Refusal):
    status = 401
    code = "not_authenticated"


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class NotFound(Refusal):
    status = 404
    code = "not_found"


class Conflict(Refusal):
    status = 409
    code = "conflict"


class TooLarge(Refusal):
    status = 413
    code = "too_large"


class Unavailable(Refusal):
    """The server cannot take the request just now, and its sender should try again."""

    status = 503
    code = "unavailable"

    def __init__(self, detail: str, *, code: str = "") -> None:
        super().__init__(detail, code=code, retry_after=2)


class MustWait(Refusal):
    """The same request may be allowed later, so queued work pauses and does not fail."""


class RateLimited(Refusal):
    status = 429
    code = "rate_limited"

    def __init__(self, *, limit: int, retry_after: int) -> None:
        detail = ngettext(
            "The limit is %(limit)d a minute. Try again in %(seconds)d second.",
            "The limit is %(limit)d a minute. Try again in %(seconds)d seconds.",
            retry_after,
        )
        super().__init__(detail % {"limit": limit, "seconds": retry_after}, retry_after=retry_after)
