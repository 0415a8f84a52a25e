"""Works out what a traced app spent. That is shown with the trace, and is never in the platform's ledger."""

import hashlib
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

from evalplatform.gateway.models import LanguageModel, Provider
from evalplatform.gateway.pricing import fee_for
from evalplatform.usage.counts import Tokens
from evalplatform.usage.models import Currency
from evalplatform.usage.money import rounded
from evalplatform.usage.totals import Total, Usage, add_up
from trajectories.assembly.outline import Outline, Turn
from trajectories.parsing.model_names import undated
from trajectories.storage.segmented_outline import SegmentedOutline
from trajectories.storage.summaries import stored_tokens

# A model that has no fee for these has no price.
SAMPLE_TOKENS = Tokens(
    input_tokens=1, cache_read_tokens=0, cache_write_tokens=0, output_tokens=1, reasoning_tokens=0
)
PRICING_FIELDS = (
    "code",
    "model",
    "is_active",
    "provider",
    "provider__base_url",
    "input_price",
    "cache_read_price",
    "cache_write_price",
    "cache_write_1h_price",
    "output_price",
)


@dataclass(frozen=True)
class PricedPart:
    """This is what a whole trajectory cost, or one segment of it."""

    usage: Usage
    calls_without_fee: int
    has_lump_fee: bool

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "usage": self.usage.as_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "PricedPart":
        return cls(Usage.from_json(stored["usage"]), stored["calls_without_fee"], stored["has_lump_fee"])


class TracePrices:
    """Prices traced calls. It remembers the models that it has looked up, for the length of one request."""

    def __init__(self) -> None:
        self._rate = Currency.current().per_usd
        self._priced_models: dict[str, LanguageModel | None] = {}

    @cached_property
    def _registered_models(self) -> list[LanguageModel]:
        return list(LanguageModel.objects.select_related("provider").order_by("-is_active", "pk"))

    def registered_model(self, name: str) -> LanguageModel | None:
        """Returns the platform's model that a trace names. The exact name wins over the undated one."""
        for wanted in (name, undated(name)):
            for model in self._registered_models:
                if wanted in (model.model, model.code):
                    return model
        return None

    def usage(self, counts: list[int | None] | None, cost_usd: float | None = None, model: str = "") -> Usage:
        """Returns the tokens with the fee that the app reported, or else with the model's by a price list."""
        tokens = stored_tokens(counts)
        fee = None
        if cost_usd is not None:
            fee = rounded(Decimal(str(cost_usd)) * self._rate)
        elif model and (priced_model := self._priced_model(model)):
            fee = fee_for(priced_model, tokens, rate=self._rate)
        return Usage.of(tokens, fee)

    def _priced_model(self, name: str) -> LanguageModel | None:
        if name not in self._priced_models:
            # A model that is not registered may still be in the price list.
            model = self.registered_model(name) or LanguageModel(model=name, provider=Provider())
            has_price = fee_for(model, SAMPLE_TOKENS, rate=self._rate) is not None
            self._priced_models[name] = model if has_price else None
        return self._priced_models[name]

    def of_turn(self, turn: Turn) -> Usage:
        return self.usage(turn.tokens, turn.cost_usd, turn.model)

    @cached_property
    def digest(self) -> str:
        return prices_digest()

    def total(self, outline: Outline) -> Total:
        if isinstance(outline, SegmentedOutline):
            parts = self._priced_segments(outline)
        else:
            parts = [self.priced(outline)]
        # With no call at all, the usage is unknown and not zero.
        usage = add_up(part.usage for part in parts).usage if parts else Usage()
        unknown_cost_calls = 0
        if not any(part.has_lump_fee for part in parts):
            unknown_cost_calls = sum(part.calls_without_fee for part in parts)
        return Total(calls=len(outline.turns), usage=usage, unknown_cost_calls=unknown_cost_calls)

    def priced(self, outline: Outline) -> PricedPart:
        turn_usages = []
        for turn in outline.turns:
            if turn.is_in_lump_sum:
                # The price list must not add to a fee that was reported for the whole run.
                turn_usages.append(self.usage(turn.tokens))
            else:
                turn_usages.append(self.of_turn(turn))
        lump_usages = [self.usage(lump_sum.tokens, lump_sum.cost_usd) for lump_sum in outline.lump_sums]
        usages = turn_usages + lump_usages
        return PricedPart(
            usage=add_up(usages).usage if usages else Usage(),
            calls_without_fee=sum(turn_usage.fee is None for turn_usage in turn_usages),
            has_lump_fee=any(lump_sum.cost_usd is not None for lump_sum in outline.lump_sums),
        )

    def _priced_segments(self, outline: SegmentedOutline) -> list[PricedPart]:
        """A segment is priced when it is assembled, and again only after a price has changed."""
        parts = []
        for pk, digest, stored in outline.segments.values_list("pk", "prices_digest", "priced"):
            if digest == self.digest:
                parts.append(PricedPart.from_json(stored))
                continue
            segment = outline.segments.filter(pk=pk)
            if packed := segment.values_list("packed_outline", flat=True).first():
                parts.append(self.priced(Outline.unpack(packed)))
                segment.update(prices_digest=self.digest, priced=parts[-1].as_json())
        return parts


def prices_digest() -> str:
    """Returns a digest of all that a fee depends on, besides the call itself."""
    models = list(LanguageModel.objects.order_by("pk").values_list(*PRICING_FIELDS))
    facts = (_price_list_version(), Currency.current().per_usd, models)
    return hashlib.sha256(repr(facts).encode()).hexdigest()


@cache
def _price_list_version() -> str:
    return version("genai-prices")
