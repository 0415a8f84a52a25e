"""Saves and deletes budgets, and changes the installation's currency."""

from decimal import Decimal

from django.db import transaction
from django.db.models import Max
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import Ability, require
from evalplatform.core.audit import audit, save_audited
from evalplatform.core.errors import Conflict, Refusal
from evalplatform.core.models import User
from evalplatform.usage import registry, tallies
from evalplatform.usage.models import Budget, Currency, LedgerEntry
from evalplatform.usage.money import LARGEST, PLACES, converted

BUDGET_FIELDS = ["limit", "period", "user", "model"]


@transaction.atomic
def save_budget(*, actor: User, budget: Budget) -> None:
    require(actor, Ability.ADMINISTER)
    # The budget may now cover other calls, so its spending is counted again when it is next needed.
    budget.counted_from = None
    save_audited(actor, budget, BUDGET_FIELDS)


@transaction.atomic
def delete_budget(*, actor: User, budget: Budget) -> None:
    require(actor, Ability.ADMINISTER)
    audit(actor, "budget.delete", budget)
    budget.delete()


@transaction.atomic
def set_currency(*, actor: User, code: str, per_usd: Decimal, convert: bool = False) -> Currency:
    """A new rate applies from now on. A new currency restates every stored amount, once."""
    require(actor, Ability.ADMINISTER)
    currency, _created = Currency.objects.select_for_update().get_or_create(pk=1)
    old_currency = Currency(code=currency.code, per_usd=currency.per_usd)
    currency.code = code
    currency.per_usd = per_usd
    save_audited(actor, currency, ["code", "per_usd"])
    if currency.code == old_currency.code:
        return currency
    if not convert and LedgerEntry.objects.filter(fee__gt=0).exists():
        detail = _("The ledger has fees in %(old)s. Confirm that they are to be converted to %(new)s.")
        names = {"old": old_currency, "new": currency}
        raise Conflict(detail % names, code="needs_conversion", field="convert")
    _convert_amounts(per_usd / old_currency.per_usd)
    return currency


def _convert_amounts(factor: Decimal) -> None:
    largest = LedgerEntry.objects.aggregate(Max("fee"), Max("estimated_fee"))
    if any(amount and amount * factor > LARGEST for amount in largest.values()):
        raise Refusal(_("At this rate a past fee would be too large to store."), field="per_usd")
    for convert in registry.conversions:
        convert(factor)
    for budget in Budget.objects.all():
        budget.limit = round(budget.limit * factor, PLACES)
        budget.counted_from = None
        budget.save()
    tallies.forget()
    LedgerEntry.objects.filter(fee__gt=0).update(fee=converted("fee", factor))
    estimated = LedgerEntry.objects.filter(estimated_fee__gt=0)
    estimated.update(estimated_fee=converted("estimated_fee", factor))
