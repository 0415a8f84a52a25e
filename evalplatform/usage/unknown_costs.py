"""Finds the calls that a budget could only estimate, and the models that it stops for want of a price."""

from typing import Any

from django.db.models import Count, Q
from django.utils import timezone

from evalplatform.usage import registry
from evalplatform.usage.models import UNKNOWN_COST, Budget, LedgerEntry
from evalplatform.usage.periods import bounds


class UnknownCosts:
    """Reads the ledger and the prices once, and then answers for any number of budgets."""

    def __init__(self) -> None:
        now = timezone.now()
        today = bounds(Budget.Period.DAY, now)
        this_month = bounds(Budget.Period.MONTH, now)
        calls = LedgerEntry.objects.filter(UNKNOWN_COST, at__gte=this_month.start, at__lt=this_month.end)
        by_user_and_model = calls.order_by().values("user_id", "model")
        # Each count is named after the period of the budgets that it is for.
        counts = by_user_and_model.annotate(
            day=Count("pk", filter=Q(at__gte=today.start, at__lt=today.end)),
            month=Count("pk"),
        )
        self._counts: list[Any] = list(counts)
        self._unpriced_codes = [code for code, counts in registry.countable_models().items() if not counts]

    def unknown_cost_calls(self, budget: Budget) -> int:
        total = 0
        for row in self._counts:
            covers_user = budget.user_id in (None, row["user_id"])
            covers_model = budget.model in ("", row["model"])
            if covers_user and covers_model:
                total += row[budget.period]
        return total

    def unpriced_models(self, budget: Budget) -> list[str]:
        return [code for code in self._unpriced_codes if budget.model in ("", code)]
