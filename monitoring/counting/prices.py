"""Has a model's conversations counted again when its price changes, as their own pages show the new fee."""

from collections.abc import Sequence

from django.db import transaction

from evalplatform.core.db.bulk_sql import chunks, insert_rows, rows_among
from monitoring.counting.recounting import Recount
from monitoring.models import CountedConversation, CountedPrice
from trajectories.costs import TracePrices
from trajectories.models import Facet, TurnChange

CURRENCY = ""
# Every one of a model's prices has a part in the fee of one of these calls. They are the fields of `Tokens`.
SAMPLE_CALLS: list[list[int | None]] = [[1000, 0, 0, 0, 0, 0], [1000, 101, 307, 503, 0, 53]]


def remember_prices(recounts: Sequence[Recount], prices: TracePrices) -> None:
    """Notes the price of each model that is counted for the first time."""
    names = {CURRENCY}
    for recount in recounts:
        if recount.new:
            names.update(recount.new.traits.get("model", []))
    known = {name for (name,) in rows_among(CountedPrice.objects.all(), "model", names, "model")}
    insert_rows(
        CountedPrice, ["model", "sample_fees"], [(name, _sample_fees(name, prices)) for name in names - known]
    )


def follow_prices() -> None:
    prices = TracePrices()
    for counted in CountedPrice.objects.all():
        sample_fees = _sample_fees(counted.model, prices)
        if sample_fees == counted.sample_fees:
            continue
        for ids in chunks(_trajectories_of(counted.model)):
            with transaction.atomic():
                insert_rows(TurnChange, ["trajectory_id", "from_turn"], [(pk, 1) for pk in ids])
        CountedPrice.objects.filter(pk=counted.pk).update(sample_fees=sample_fees)


def _sample_fees(model: str, prices: TracePrices) -> str:
    if model == CURRENCY:
        return str(prices.usage(None, cost_usd=1).fee)
    return " ".join(str(prices.usage(counts, model=model).fee) for counts in SAMPLE_CALLS)


def _trajectories_of(model: str) -> list[int]:
    if model == CURRENCY:
        return list(CountedConversation.objects.values_list("pk", flat=True))
    return list(Facet.objects.filter(kind="model", value=model).values_list("trajectory", flat=True))
