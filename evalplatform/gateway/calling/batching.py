"""Keeps the database out of the gap between the end of one call and the start of the next.

Calls that end close together are stored in one transaction. That transaction also saves spare slots for the
next calls, which hold their budget but not yet a place at the provider. A call that ends hands its place to
one of them at once, and the following transaction records the swap.
"""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from channels.db import database_sync_to_async
from django.db import transaction

from evalplatform.core.db.connections import DATABASE_AWAY
from evalplatform.gateway.calling import slots
from evalplatform.gateway.calling.estimates import CostEstimator
from evalplatform.gateway.calling.results import CallResult, Observer
from evalplatform.gateway.calling.slot_queue import SlotQueue
from evalplatform.gateway.calling.slots import SlotRequest
from evalplatform.gateway.models import Slot

WRITE_INTERVAL_SECONDS = 0.08
# A spare is used only this soon after a transaction saw that nobody at a page wants the provider.
SPARE_SECONDS = 0.25
# An answer is paid for, so it waits this long for a database that is restarting.
OUTAGE_SECONDS = 60
RETRY_SECONDS = 0.5


@dataclass
class EndedCall:
    """A call that has its result, and waits for it to be stored."""

    request: SlotRequest
    observer: Observer
    result: CallResult
    stored: asyncio.Future[None]
    task: asyncio.Task[object] | None = field(default_factory=asyncio.current_task)
    """This task made the call."""


@dataclass
class PendingWrite:
    """It holds all that one transaction will record."""

    ended: list[EndedCall] = field(default_factory=list)
    used_spares: list[Slot] = field(default_factory=list)
    unused_spares: list[Slot] = field(default_factory=list)
    wanting_spares: list[SlotRequest] = field(default_factory=list)
    may_be_stored: bool = False
    """Once this is set, a second try could count a call twice."""


def store_each(calls: list[EndedCall]) -> None:
    for call in calls:
        call.observer.store(call.result)


def _book(calls: list[EndedCall]) -> None:
    """Writes the ledger rows of calls to one model, each with an estimate of the cost that is unknown."""
    first = calls[0].request
    estimator = CostEstimator(first.model, first.rate)
    ended = []
    for call in calls:
        fields = call.result.ledger_fields()
        fields["estimated_fee"] = estimator.estimate(call.result.unknown_cost_attempts)
        ended.append((call.request.slot, fields))
    slots.settle(ended)


class CallBatcher:
    """Admits and stores calls that have the same user, model and origin. A lone call makes its own.

    `store` saves the tool's results, in the transaction of their ledger rows.
    """

    def __init__(
        self, limit: int | None = None, store: Callable[[list[EndedCall]], None] = store_each
    ) -> None:
        self.queue = SlotQueue(limit)
        self._store = store
        self._pending = PendingWrite()
        self._spares: dict[SlotRequest, Slot] = {}
        self._writing: asyncio.Future[list[Slot] | None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._wrote_at = -math.inf

    async def acquire(self, request: SlotRequest) -> None:
        """Returns when the call may go out. If it is cancelled, it leaves neither a slot nor a spare."""
        try:
            await self.queue.acquire(request)
        except BaseException:
            # The write in progress may be saving a spare for this call.
            if self._writing:
                await asyncio.wait([self._writing])
            spare = self._spares.pop(request, None)
            if spare:
                await database_sync_to_async(spare.delete)()
            raise

    async def settle(self, request: SlotRequest, observer: Observer, result: CallResult) -> None:
        """Returns only when the call is stored, even if it is cancelled meanwhile."""
        stored = asyncio.get_running_loop().create_future()
        self._pending.ended.append(EndedCall(request, observer, result, stored))
        if self._wrote_recently():
            self._hand_place_on(request)
        self._schedule_write()
        try:
            await asyncio.shield(stored)
        except asyncio.CancelledError:
            await stored
            raise

    def _wrote_recently(self) -> bool:
        return time.monotonic() - self._wrote_at < SPARE_SECONDS

    def _hand_place_on(self, ended: SlotRequest) -> None:
        waiter = self.queue.next_waiter(ended, self._spares)
        if waiter:
            waiter.slot = self._spares.pop(waiter)
            self._pending.used_spares.append(waiter.slot)
            self.queue.hand_over(ended, waiter)

    def _schedule_write(self) -> None:
        """A write can wait a moment, unless a place at the provider stands empty meanwhile."""
        if self._writing:
            return
        if self._timer:
            self._timer.cancel()
        pending = self._pending
        has_empty_place = len(pending.ended) > len(pending.used_spares)
        if has_empty_place or pending.unused_spares:
            self._start_write()
        elif pending.ended or self._spares:
            interval = WRITE_INTERVAL_SECONDS if pending.ended else SPARE_SECONDS
            delay = max(self._wrote_at + interval - time.monotonic(), 0)
            self._timer = asyncio.get_running_loop().call_later(delay, self._start_write)

    def _start_write(self) -> None:
        write = self._pending
        self._pending = PendingWrite()
        self._plan_spares(write)
        self._writing = asyncio.ensure_future(self._write_through_outage(write))
        self._writing.add_done_callback(partial(self._on_written, write))
        for call in write.ended:
            self.queue.release(call.request)

    def _plan_spares(self, write: PendingWrite) -> None:
        """While calls keep ending, the next ones in the queue get spares. Any other spare is given back."""
        limit = self.queue.process_limit
        is_busy = bool(write.ended and limit) and self._wrote_recently()
        for request in list(self._spares):
            if not is_busy or request not in self.queue.waiting:
                write.unused_spares.append(self._spares.pop(request))
        if is_busy:
            without_spare = (request for request in self.queue.waiting if request not in self._spares)
            missing_count = max(limit - len(self._spares), 0)
            write.wanting_spares = list(islice(without_spare, missing_count))

    async def _write_through_outage(self, write: PendingWrite) -> list[Slot] | None:
        deadline = time.monotonic() + OUTAGE_SECONDS
        while True:
            try:
                return await database_sync_to_async(self._write)(write)
            except DATABASE_AWAY:
                if write.may_be_stored or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(RETRY_SECONDS)

    @transaction.atomic
    def _write(self, write: PendingWrite) -> list[Slot] | None:
        """Returns the new spares, or None if even the spares in hand must not be used."""
        sent = [call for call in write.ended if call.result.attempts]
        never_sent = [call.request.slot for call in write.ended if not call.result.attempts]
        slots.swap(write.used_spares, write.unused_spares + never_sent)
        if not sent:
            return None
        _book(sent)
        spares: list[Slot] | None = []
        if write.wanting_spares or write.used_spares:
            spares = slots.take_spares(write.wanting_spares, sent[0].request)
        write.may_be_stored = True
        self._store(sent)
        return spares

    def _on_written(self, write: PendingWrite, writing: asyncio.Future[list[Slot] | None]) -> None:
        self._writing = None
        self._wrote_at = time.monotonic()
        error = asyncio.CancelledError() if writing.cancelled() else writing.exception()
        for call in write.ended:
            if call.stored.done():
                continue
            if error:
                call.stored.set_exception(error)
            else:
                call.stored.set_result(None)

        spares = None if error else writing.result()
        if spares is None:
            self._pending.unused_spares += self._spares.values()
            self._spares.clear()
        else:
            self._spares.update(zip(write.wanting_spares, spares, strict=False))
        self._schedule_write()
