"""Finds the budgets that cover a call, keeps count of what each has spent, and warns as it runs out."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal

from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from evalplatform.core.accounts.roles import Ability, can
from evalplatform.core.errors import MustWait
from evalplatform.core.models import User
from evalplatform.core.text.phrases import phrase as _
from evalplatform.core.text.phrases import sentences
from evalplatform.usage.models import Budget, Currency, LedgerEntry
from evalplatform.usage.money import money_from_sums, money_sums, money_text
from evalplatform.usage.periods import PeriodBounds, bounds
from evalplatform.webhooks.announcing import announce
from evalplatform.webhooks.messages import Announcement, WebhookEvent

WARNING_SHARE = Decimal("0.8")


class BudgetExceeded(MustWait):
    status = 402
    code = "budget_exceeded"

    def __init__(self, budget: Budget) -> None:
        resets_at = period_of(budget).end.isoformat()
        super().__init__(describe(budget), budget=budget.pk, resets_at=resets_at)


@dataclass(frozen=True)
class BudgetCharge:
    """One call adds this to the budgets that cover it."""

    called_at: datetime
    fee: Decimal = Decimal(0)
    estimate: Decimal = Decimal(0)


def period_of(budget: Budget) -> PeriodBounds:
    """Returns the day or month that the budget counts now."""
    return bounds(budget.period, timezone.now())


def covering(user_id: int, model: str) -> QuerySet[Budget]:
    """Returns the budgets that this user's calls to this model count against."""
    return Budget.objects.filter(Q(user=None) | Q(user=user_id), model__in=["", model])


def up_to_date(budgets: Iterable[Budget]) -> list[Budget]:
    """Returns the budgets with `spent` current.

    A new or changed budget, or one whose period has ended, is first counted from the ledger.
    """
    return [budget if _is_counted(budget) else _recount(budget) for budget in budgets]


def _is_counted(budget: Budget) -> bool:
    # This compares in UTC. To Python, an hour that a clock change skips equals no time in another zone.
    return budget.counted_from == period_of(budget).start.astimezone(UTC)


@transaction.atomic
def _recount(budget: Budget) -> Budget:
    # The lock holds back a call that is settling, whose fee is then added to the new sum.
    locked = Budget.objects.select_for_update().filter(pk=budget.pk).first()
    # The budget may just have been deleted.
    if locked:
        budget = locked
    budget.counted_from = period_of(budget).start
    budget.estimated = _sum_under(budget, "estimated_fee")
    budget.spent = _sum_under(budget, "fee") + budget.estimated
    Budget.objects.filter(pk=budget.pk).update(
        spent=budget.spent, estimated=budget.estimated, counted_from=budget.counted_from
    )
    _announce_if_threshold_passed(budget, spent_before=Decimal(0))
    return budget


def _sum_under(budget: Budget, field: str) -> Decimal:
    """Adds up one amount of the ledger rows that the budget now counts."""
    period = period_of(budget)
    calls = LedgerEntry.objects.filter(at__gte=period.start, at__lt=period.end, **budget.scope)
    return money_from_sums(calls.aggregate(**money_sums(field))) or Decimal(0)


def check_room(budgets: QuerySet[Budget]) -> list[Budget]:
    """Returns the budgets up to date, or raises `BudgetExceeded` for the first that is spent."""
    counted = up_to_date(budgets)
    for budget in counted:
        if budget.is_spent:
            raise BudgetExceeded(budget)
    return counted


def charge(*, user_id: int, model: str, charges: list[BudgetCharge]) -> None:
    """Adds calls to the budgets that cover them, in the transaction that writes their ledger rows."""
    if not any(call.fee or call.estimate for call in charges):
        return
    for budget in covering(user_id, model).select_for_update():
        if budget.counted_from is None:
            # The budget is yet to be counted from the ledger, which will include these calls.
            continue
        spent_before = budget.spent
        for call in charges:
            if call.called_at >= budget.counted_from:
                budget.spent += call.fee + call.estimate
                budget.estimated += call.estimate
        Budget.objects.filter(pk=budget.pk).update(spent=budget.spent, estimated=budget.estimated)
        _announce_if_threshold_passed(budget, spent_before=spent_before)


def _announce_if_threshold_passed(budget: Budget, *, spent_before: Decimal) -> None:
    """Warns when spending passes the warning share or the limit. A limit of zero is a ban, and no news."""
    thresholds = (WARNING_SHARE * budget.limit, budget.limit)
    has_passed_one = any(spent_before < threshold <= budget.spent for threshold in thresholds)
    # A call may end after the period in which it began.
    if has_passed_one and _is_counted(budget):
        announce(WebhookEvent.BUDGET_WARNING, lambda: _warning_message(budget))


def _warning_message(budget: Budget) -> Announcement:
    start, end = period_of(budget)
    is_spent = budget.is_spent
    return Announcement(
        key=[budget.pk, budget.scope, start.isoformat(), budget.period, money_text(budget.limit), is_spent],
        title=_("A budget is spent") if is_spent else _("A budget is nearly spent"),
        lines=[describe(budget)],
        path=reverse("admin:usage_budget_changelist"),
        data={
            "budget": budget.pk,
            "period": budget.period,
            "user": budget.user.username if budget.user else None,
            "model": budget.model or None,
            "spent": money_text(budget.spent),
            "estimated": money_text(budget.estimated),
            "limit": money_text(budget.limit),
            "currency": Currency.current().code,
            "is_spent": is_spent,
            "resets_at": end.isoformat(),
        },
    )


def describe(budget: Budget) -> str:
    """Returns a sentence on how much of the budget is spent."""
    values = {
        "budget": budget,
        "spent": _readable(budget.spent),
        "estimated": _readable(budget.estimated),
        "limit": money_text(budget.limit),
        "currency": Currency.current(),
        "day": period_of(budget).end.date().isoformat(),
    }
    if budget.is_spent:
        text = _(
            "The %(budget)s is spent: %(spent)s of %(limit)s %(currency)s. "
            "It starts again on %(day)s, or an admin can raise it."
        )
    else:
        text = _("The %(budget)s is %(percent)d%% spent: %(spent)s of %(limit)s %(currency)s.")
        values["percent"] = int(100 * budget.spent / budget.limit)
    if not budget.estimated:
        return text % values
    estimates = _("Of that, %(estimated)s is an estimate for calls of unknown cost.")
    return sentences(text % values, estimates % values)


def _readable(amount: Decimal) -> str:
    if amount >= 1:
        amount = amount.quantize(Decimal("0.01"), ROUND_HALF_UP)
    return money_text(amount)


@dataclass(frozen=True)
class BudgetWarning:
    detail: str
    is_spent: bool


@dataclass(frozen=True)
class BudgetWarnings:
    warnings: list[BudgetWarning]


def warnings_for(user: User) -> list[BudgetWarning]:
    """Admins hear of every budget that is nearly spent, and others of those that could stop them."""
    budgets = Budget.objects.select_related("user")
    if not can(user, Ability.ADMINISTER):
        budgets = budgets.filter(Q(user=None) | Q(user=user))
    warnings = []
    for budget in up_to_date(budgets):
        if budget.spent >= WARNING_SHARE * budget.limit:
            warnings.append(BudgetWarning(detail=describe(budget), is_spent=budget.is_spent))
    return warnings
