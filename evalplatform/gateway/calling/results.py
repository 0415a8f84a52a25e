"""A call reports its progress to an `Observer`, and ends in a `CallResult`."""

from dataclasses import dataclass
from typing import Any

from evalplatform.chat.messages import Message
from evalplatform.usage.counts import Tokens
from evalplatform.usage.models import Outcome
from evalplatform.usage.totals import Usage


@dataclass(frozen=True)
class CallResult:
    outcome: Outcome
    request: dict[str, Any]
    """This is the exact body that the provider was sent."""
    message: Message
    raw: str
    """This is the reply's text before any reasoning was taken out of it."""
    served_model: str
    finish_reason: str
    usage: Usage
    is_fee_reported: bool
    unknown_cost_attempts: list[Tokens]
    """These are the estimated tokens of each attempt that may be billed, but has no fee."""
    duration_ms: int
    first_token_ms: int | None
    attempts: int
    broken_attempts: int
    """So many attempts before the last one broke off midway. The provider may have billed them."""
    rate_limited_attempts: int
    error_code: str
    error: str

    @property
    def answer(self) -> str:
        return self.message.text

    def ledger_fields(self) -> dict[str, Any]:
        """Returns the values of this call's `LedgerEntry`."""
        return {
            "outcome": self.outcome,
            "error_code": self.error_code,
            "attempts": self.attempts,
            "broken_attempts": self.broken_attempts,
            "is_fee_reported": self.is_fee_reported,
            "latency_ms": self.duration_ms,
            "first_token_ms": self.first_token_ms,
            **vars(self.usage),
        }


class Observer:
    """A tool follows a call by overriding some of these methods, which are called in this order."""

    @property
    def reads_text(self) -> bool:
        """The stream of a call whose observer does not override `text` is read less often."""
        return type(self).text is not Observer.text

    def waiting(self, notice: str) -> None:
        """The call cannot go out yet."""

    async def started(self) -> None:
        """The call has its slot, and is about to go out."""

    def text(self, answer: str, reasoning: str) -> None:
        """More text has arrived."""

    async def retrying(self, notice: str) -> None:
        """An attempt failed, and its text is void."""

    async def ended(self, result: CallResult) -> None:
        """This is the last chance for slow work on a result that is to be stored with its cost."""

    def store(self, result: CallResult) -> None:
        """Runs in the ledger row's transaction, so that a result and its cost commit together."""
