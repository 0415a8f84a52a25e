"""The one path by which any model is called."""

import asyncio
from dataclasses import dataclass
from typing import Any

from evalplatform.chat.openai_form import to_openai
from evalplatform.chat.requests import ChatRequest
from evalplatform.core.web.languages import for_the_record
from evalplatform.gateway.calling import slots
from evalplatform.gateway.calling.attempts import CallAttempts
from evalplatform.gateway.calling.batching import CallBatcher
from evalplatform.gateway.calling.results import CallResult, Observer
from evalplatform.gateway.calling.slots import SlotRequest
from evalplatform.gateway.models import LanguageModel, Slot
from evalplatform.gateway.protocol.token_estimates import estimate_request_tokens


@dataclass(frozen=True)
class Call:
    """A request to one model, and whom the ledger is to charge for it."""

    model: LanguageModel
    """Its provider must be loaded already."""
    request: ChatRequest
    user_id: int
    source: str
    origin_kind: str = ""
    origin_id: int | None = None
    interactive: bool = True
    """Someone is waiting at a page, so the call goes ahead of bulk work."""
    batcher: CallBatcher | None = None
    """Calls may share one if their user, model, origin and `interactive` are the same."""


async def call_model(call: Call, observer: Observer | None = None) -> CallResult:
    """Waits for a slot, makes the call and stores it. Every call that goes out gets exactly one ledger row.

    A provider's failure is a result too. But this raises `BudgetExceeded` or `PriceNeeded` in place of making
    a call that a budget does not allow, and `InactiveModel` in place of calling a model that is not active.
    """
    observer = observer or Observer()
    batcher = call.batcher or CallBatcher()
    attempts = CallAttempts(call.model, call.request, observer)
    slot_request = SlotRequest(
        slot=_unsaved_slot(call),
        model=call.model,
        body=_approximate_body(call),
        interactive=call.interactive,
        on_wait=observer.waiting,
    )

    await batcher.acquire(slot_request)
    renewing = asyncio.create_task(slots.keep_alive(slot_request.slot))
    result = None
    with for_the_record():
        try:
            await observer.started()
            await attempts.run()
            result = attempts.result(slot_request)
            await observer.ended(result)
        finally:
            renewing.cancel()
            if result is None:
                # The call was cancelled or has crashed, and what it got so far must still be booked.
                result = attempts.result(slot_request)
            await batcher.settle(slot_request, observer, result)
    return result


def _unsaved_slot(call: Call) -> Slot:
    return Slot(
        provider_id=call.model.provider_id,
        model=call.model.code,
        user_id=call.user_id,
        source=call.source,
        origin_kind=call.origin_kind,
        origin_id=call.origin_id,
        estimated_input_tokens=estimate_request_tokens(call.request),
    )


def _approximate_body(call: Call) -> dict[str, Any]:
    """Returns all that the call may send, from which the most that it could cost is worked out."""
    return {
        "messages": to_openai(call.request.messages),
        **call.model.extra_body,
        **call.request.preferred,
        **call.request.parameters,
    }
