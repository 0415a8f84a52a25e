"""Keeps each trajectory's fee in its row, so that the list can be sorted by it.

Pricing is slow, so it runs behind ingest. What a page shows never waits for it.
"""

import time
from collections.abc import Sequence
from decimal import Decimal

from django.db import transaction

from evalplatform.core.db.bulk_sql import chunks, update_rows
from evalplatform.usage.money import rounded
from trajectories.costs import TracePrices, prices_digest
from trajectories.models import Store, Trajectory

PRICED_AT_ONCE = 100


def price_trajectories(*, seconds: float) -> None:
    """Stores the fees that are missing or out of date, the newest first, for about this long."""
    deadline = time.monotonic() + seconds
    _notice_new_prices()
    unpriced = Trajectory.objects.filter(is_priced=False, is_stale=False).order_by("-pk")
    while time.monotonic() < deadline and (trajectories := list(unpriced[:PRICED_AT_ONCE])):
        prices = TracePrices()
        fees = []
        for trajectory in trajectories:
            fees.append((trajectory, _fee_of(trajectory, prices)))
            if time.monotonic() > deadline:
                break
        _save(fees)


def current_fees(trajectories: Sequence[Trajectory]) -> dict[int, Decimal | None]:
    """Returns each trajectory's fee by today's prices. A stored fee is used where it is up to date."""
    are_prices_the_same = Store.current().prices_digest == prices_digest()
    fees = {}
    for trajectory in trajectories:
        if trajectory.is_priced and are_prices_the_same:
            fees[trajectory.pk] = trajectory.fee
    missing_ids = [trajectory.pk for trajectory in trajectories if trajectory.pk not in fees]
    if not missing_ids:
        return fees
    prices = TracePrices()
    for trajectory in Trajectory.objects.filter(pk__in=missing_ids):
        fees[trajectory.pk] = _fee_of(trajectory, prices)
    return fees


def _fee_of(trajectory: Trajectory, prices: TracePrices) -> Decimal | None:
    if not trajectory.span_count:
        return None
    fee = prices.total(trajectory.outline).usage.fee
    return None if fee is None else rounded(fee)


@transaction.atomic
def _save(fees: list[tuple[Trajectory, Decimal | None]]) -> None:
    ids = [trajectory.pk for trajectory, _fee in fees]
    locked = Trajectory.objects.filter(pk__in=ids).select_for_update(skip_locked=True)
    outline_versions = dict(locked.values_list("pk", "outline_version"))
    rows = []
    for trajectory, fee in fees:
        # One that is being written to, or has been assembled again since it was read, stays unpriced.
        if outline_versions.get(trajectory.pk) == trajectory.outline_version:
            rows.append((fee, True, trajectory.pk))
    update_rows(Trajectory, ["fee", "is_priced"], rows)


def _notice_new_prices() -> None:
    """Has every trajectory priced again if a price or the currency has changed."""
    digest = prices_digest()
    if Store.current().prices_digest == digest:
        return
    priced_ids = list(Trajectory.objects.filter(is_priced=True).order_by().values_list("pk", flat=True))
    for ids in chunks(priced_ids):
        Trajectory.objects.filter(pk__in=ids).update(is_priced=False)
    Store.objects.update_or_create(pk=1, defaults={"prices_digest": digest})
