"""Estimates how long a model's answer will be, and what a call of unknown cost has cost."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property

from django.db.models import Avg

from evalplatform.gateway.models import LanguageModel, Slot
from evalplatform.gateway.pricing import fee_for, has_price
from evalplatform.gateway.selectors import registered_model
from evalplatform.usage.counts import Tokens
from evalplatform.usage.models import LedgerEntry, Outcome
from evalplatform.usage.money import LARGEST

RECENT_CALLS = 100
DEFAULT_LOST_OUTPUT_TOKENS = 500


def typical_output_tokens(model_code: str, source: str, *, default: int) -> int:
    answered = LedgerEntry.objects.filter(model=model_code, source=source, outcome=Outcome.OK)
    # The ledger's order is newest first.
    recent = answered[:RECENT_CALLS]
    mean = recent.aggregate(mean=Avg("output_tokens"))["mean"]
    if mean is None:
        return default
    return round(mean)


def highest_reported_fee(model_code: str) -> Decimal | None:
    """Returns the highest fee that the provider has reported for the model's recent answers, if any."""
    answered = LedgerEntry.objects.filter(model=model_code, outcome=Outcome.OK)
    recent = answered.values_list("fee", "is_fee_reported")[:RECENT_CALLS]
    return max((fee for fee, is_reported in recent if is_reported and fee is not None), default=None)


class CostEstimator:
    """Prices one model's attempts whose cost is unknown. It reads the ledger once at most."""

    def __init__(self, model: LanguageModel, rate: Decimal | None = None) -> None:
        self._model = model
        self._rate = rate

    def estimate(self, attempts: Sequence[Tokens]) -> Decimal | None:
        """Returns None if there are no such attempts, and 0 if nothing shows what the model costs."""
        if not attempts:
            return None
        total = sum((self._estimate_attempt(tokens) for tokens in attempts), start=Decimal(0))
        return min(total, LARGEST)

    def _estimate_attempt(self, tokens: Tokens) -> Decimal:
        if not self._has_price:
            return self._reported_fee
        fee = fee_for(self._model, tokens, rate=self._rate)
        if fee is None:
            # A model with a price has no fee only if that is too large to store.
            return LARGEST
        # A price of zero is not believed of a model for which the provider reports fees.
        return fee or self._reported_fee

    @cached_property
    def _has_price(self) -> bool:
        return has_price(self._model)

    @cached_property
    def _reported_fee(self) -> Decimal:
        return highest_reported_fee(self._model.code) or Decimal(0)


def estimate_lost_call(slot: Slot) -> Decimal | None:
    """What such a call received went with its process, so it is taken to be a typical answer."""
    model = registered_model(slot.model)
    if model is None or model.provider_id != slot.provider_id:
        # A command's own model, with its prices, went with the process too.
        return slot.reserved
    output_tokens = typical_output_tokens(slot.model, slot.source, default=DEFAULT_LOST_OUTPUT_TOKENS)
    tokens = Tokens(input_tokens=slot.estimated_input_tokens, output_tokens=output_tokens)
    return CostEstimator(model).estimate([tokens])
