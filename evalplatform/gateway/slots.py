"""The cap on a provider's calls in flight, which holds across processes because each call is a row."""

import asyncio
import functools
from collections.abc import Callable, Hashable
from contextlib import suppress
from enum import Enum
from typing import Any
from weakref import WeakKeyDictionary

from channels.db import database_sync_to_async
from django.db import Error as DatabaseError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evalplatform.gateway.models import RIGHT_OF_WAY, Provider, Slot
from evalplatform.jobs.leases import RENEW_SECONDS, lease_end
from evalplatform.usage import budgets, tallies
from evalplatform.usage.models import LedgerEntry, Outcome
from evalplatform.usage.periods import day_of

POLL_SECONDS = 0.05

_queues: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[Hashable, asyncio.Lock]] = WeakKeyDictionary()


class Wait(Enum):
    FOR_PROVIDER = _("Waiting: the provider has as many calls in flight as it may.")
    FOR_BUDGET = _(
        "Waiting: calls in flight could use up a budget. With a token limit, more can run at once."
    )


def capacity(provider_id: int) -> int:
    return Provider.objects.filter(pk=provider_id).values_list("max_concurrency", flat=True).first() or 1


async def acquire(
    slot: Slot, *, interactive: bool, reserve: Callable[[], bool], on_wait: Callable[[str], None]
) -> None:
    """Wait until `slot` is saved. Of a process's calls that wait for one thing, only the first asks."""
    queues = _queues.setdefault(asyncio.get_running_loop(), {})
    tell_once = functools.cache(lambda wait: on_wait(str(wait.value)))
    # Calls that share budgets queue apart, so that a tight budget holds up nobody else's calls.
    async with queues.setdefault((slot.user_id, slot.model, interactive), asyncio.Lock()):
        while True:
            async with queues.setdefault((slot.provider_id, interactive), asyncio.Lock()):
                while (wait := await _ask(slot, interactive, reserve)) is Wait.FOR_PROVIDER:
                    tell_once(wait)
                    await asyncio.sleep(POLL_SECONDS)
            if wait is None:
                return
            tell_once(wait)
            await asyncio.sleep(2 * POLL_SECONDS)


async def _ask(slot: Slot, interactive: bool, reserve: Callable[[], bool]) -> Wait | None:
    asking = asyncio.ensure_future(database_sync_to_async(_try_to_take)(slot, interactive, reserve))
    try:
        return await asyncio.shield(asking)
    except asyncio.CancelledError:
        await asyncio.gather(asking, return_exceptions=True)
        if slot.pk:
            await database_sync_to_async(slot.delete)()
        raise


@transaction.atomic
def _try_to_take(slot: Slot, interactive: bool, reserve: Callable[[], bool]) -> Wait | None:
    provider = Provider.objects.filter(pk=slot.provider_id)
    cap, wanted_until = (
        provider.select_for_update(no_key=True).values_list("max_concurrency", "wanted_until").get()
    )
    now = timezone.now()
    if not interactive and wanted_until and wanted_until > now:
        return Wait.FOR_PROVIDER
    if Slot.objects.filter(provider_id=slot.provider_id, lease_end__gt=now).count() >= cap:
        if interactive:
            provider.update(wanted_until=now + RIGHT_OF_WAY)
        return Wait.FOR_PROVIDER
    if not reserve():
        return Wait.FOR_BUDGET
    slot.started_at, slot.lease_end = now, lease_end()
    slot.save()
    return None


async def keep_alive(slot: Slot) -> None:
    while True:
        await asyncio.sleep(RENEW_SECONDS)
        with suppress(DatabaseError):
            await database_sync_to_async(Slot.objects.filter(pk=slot.pk).update)(lease_end=lease_end())


def settle(slot: Slot, **outcome: Any) -> None:
    """Free the slot and write its call's one ledger row, inside the caller's transaction."""
    row = {name: getattr(slot, name) for name in ("user_id", "source", "origin_kind", "origin_id", "model")}
    row["at"] = slot.started_at
    was_in_flight, _counts = Slot.objects.filter(pk=slot.pk).delete()
    if was_in_flight:
        LedgerEntry.objects.create(**row, **outcome)
    elif outcome["outcome"] != Outcome.LOST:
        # The process only stalled, and its call was written off meanwhile: now the cost is known.
        tallies.forget(day_of(slot.started_at))
        LedgerEntry.objects.filter(**row, outcome=Outcome.LOST).update(**outcome)
    budgets.charge(user_id=slot.user_id, model=slot.model, at=slot.started_at, fee=outcome.get("fee"))


def write_off_lost_calls() -> None:
    for slot in Slot.objects.filter(lease_end__lte=timezone.now()):
        with transaction.atomic():
            settle(slot, outcome=Outcome.LOST)
