"""Validates the queries on usage, and reads and writes ledger rows, budgets and the currency."""

from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from evalplatform.core.api.exports import ExportSerializer
from evalplatform.core.api.fields import ByName
from evalplatform.core.api.responses import DataSerializer
from evalplatform.core.models import User
from evalplatform.usage import budgets
from evalplatform.usage.actions import BUDGET_FIELDS
from evalplatform.usage.models import Budget, Currency, LedgerEntry
from evalplatform.usage.money import money_text
from evalplatform.usage.periods import day_of
from evalplatform.usage.report import DIMENSIONS
from evalplatform.usage.totals import Total, Usage
from evalplatform.usage.unknown_costs import UnknownCosts

DEFAULT_DAYS = 30
MAX_DAYS = 1000


class Money(serializers.DecimalField):
    """Writes an amount as exact text, with no trailing zeros."""

    def __init__(
        self, max_digits: int | None = None, decimal_places: int | None = None, **options: Any
    ) -> None:
        super().__init__(max_digits, decimal_places, **options)

    def to_representation(self, amount: Decimal) -> str:
        return money_text(Decimal(amount))


class UsageSerializer(DataSerializer):
    class Meta:
        dataclass = Usage


class TotalSerializer(DataSerializer):
    class Meta:
        dataclass = Total


class LedgerEntrySerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="user.username")
    usage = UsageSerializer()
    estimated_fee = Money(allow_null=True, help_text=_("What budgets count for the cost that is unknown."))

    class Meta:
        model = LedgerEntry
        fields = [
            "id",
            "at",
            "user",
            "source",
            "origin_kind",
            "origin_id",
            "model",
            "outcome",
            "error_code",
            "attempts",
            "broken_attempts",
            "usage",
            "estimated_fee",
            "latency_ms",
            "first_token_ms",
        ]


class UsageReportQuerySerializer(serializers.Serializer):
    since = serializers.DateField(required=False, help_text=_("The first day. Default: 30 days in all."))
    until = serializers.DateField(required=False, help_text=_("The last day. Default: today."))
    model = serializers.CharField(required=False)
    user = serializers.CharField(required=False)
    source = serializers.CharField(required=False)  # type: ignore[assignment]

    def validate(self, query: dict[str, Any]) -> dict[str, Any]:
        until = query.setdefault("until", day_of(timezone.now()))
        # The default range is shorter if it would begin before the first day of the calendar.
        default_days = min(DEFAULT_DAYS, until.toordinal())
        since = query.setdefault("since", until - timedelta(days=default_days - 1))
        day_count = (until - since).days + 1
        if not 1 <= day_count <= MAX_DAYS:
            raise serializers.ValidationError(
                _("Choose from 1 to %(days)d days, the earlier day first.") % {"days": MAX_DAYS}
            )
        return query


class UsageReportExportSerializer(UsageReportQuerySerializer, ExportSerializer):
    by = serializers.ChoiceField(DIMENSIONS, default="day")


class BudgetSerializer(serializers.ModelSerializer):
    limit = Money(max_digits=26, decimal_places=12, min_value=Decimal(0))
    user = ByName(slug_field="username", queryset=User.objects.all(), required=False, allow_null=True)
    model = serializers.CharField(max_length=100, required=False, allow_blank=True, allow_null=True)
    spent = Money(read_only=True)
    estimated = Money(
        read_only=True, help_text=_("The part of `spent` that stands for calls of unknown cost.")
    )
    resets_at = serializers.SerializerMethodField()
    unknown_cost_calls = serializers.SerializerMethodField()
    unpriced_models = serializers.SerializerMethodField(
        help_text=_("It stops these until they have a price.")
    )

    class Meta:
        model = Budget
        fields = [
            "id",
            *BUDGET_FIELDS,
            "spent",
            "estimated",
            "resets_at",
            "unknown_cost_calls",
            "unpriced_models",
        ]

    def validate_model(self, code: str | None) -> str:
        return code or ""

    def to_representation(self, budget: Budget) -> dict[str, Any]:
        (counted,) = budgets.up_to_date([budget])
        written = super().to_representation(counted)
        if not budget.model:
            written["model"] = None
        return written

    @cached_property
    def _unknown_costs(self) -> UnknownCosts:
        return UnknownCosts()

    def get_resets_at(self, budget: Budget) -> str:
        return budgets.period_of(budget).end.isoformat()

    def get_unknown_cost_calls(self, budget: Budget) -> int:
        return self._unknown_costs.unknown_cost_calls(budget)

    def get_unpriced_models(self, budget: Budget) -> list[str]:
        return self._unknown_costs.unpriced_models(budget)


class CurrencySerializer(serializers.ModelSerializer):
    per_usd = Money(max_digits=12, decimal_places=6)
    convert = serializers.BooleanField(
        write_only=True,
        default=False,
        help_text=_("Confirms that past fees are converted to a new currency."),
    )

    class Meta:
        model = Currency
        fields = ["code", "per_usd", "convert"]
        extra_kwargs = {"code": {"required": True}}
