"""Calls that end together are stored in one transaction, which a run of thousands needs to keep pace."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from channels.db import database_sync_to_async
from django.db import transaction

from evalplatform.gateway import slots

if TYPE_CHECKING:
    from evalplatform.gateway.calls import Observer, Result


@dataclass
class Ended:
    ticket: slots.Ticket
    observer: "Observer"
    result: "Result"
    stored: asyncio.Future[None]


class Convoy(slots.Line):
    """At most `limit` of its calls are in flight, in all processes together. A lone call makes its own."""

    def __init__(self, limit: int | None = None) -> None:
        super().__init__(limit)
        self._ended: list[Ended] = []
        self._storing: asyncio.Future[None] | None = None

    def store(self, ended: list[tuple[Any, "Result"]]) -> None:
        """Runs in the ledger rows' transaction."""
        for observer, result in ended:
            observer.store(result)

    async def settle(self, ticket: slots.Ticket, observer: "Observer", result: "Result") -> None:
        """Ends only when it is stored, even if it is cancelled."""
        stored = asyncio.get_running_loop().create_future()
        self._ended.append(Ended(ticket, observer, result, stored))
        if not self._storing:
            self._store_all()
        try:
            await asyncio.shield(stored)
        except asyncio.CancelledError:
            await stored
            raise

    def _store_all(self) -> None:
        batch, self._ended = self._ended, []
        self._storing = asyncio.ensure_future(database_sync_to_async(self._write)(batch))
        self._storing.add_done_callback(partial(self._on_stored, batch))
        for one in batch:
            self.release(one.ticket)

    def _on_stored(self, batch: list[Ended], writing: asyncio.Future[None]) -> None:
        self._storing = None
        for one in (one for one in batch if not one.stored.done()):
            if writing.cancelled():
                one.stored.cancel()
            elif error := writing.exception():
                one.stored.set_exception(error)
            else:
                one.stored.set_result(None)
        if self._ended:
            self._store_all()

    @transaction.atomic
    def _write(self, batch: list[Ended]) -> None:
        for unsent in (one for one in batch if not one.result.attempts):
            unsent.ticket.slot.delete()
        if sent := [one for one in batch if one.result.attempts]:
            slots.settle([(one.ticket.slot, _ledger_fields(one.result)) for one in sent])
            self.store([(one.observer, one.result) for one in sent])


def _ledger_fields(result: "Result") -> dict[str, Any]:
    names = ("outcome", "error_code", "attempts", "broken_attempts", "first_token_ms")
    return {"latency_ms": result.duration_ms, **vars(result.usage)} | {
        name: getattr(result, name) for name in names
    }
