"""Decides whether budgets let a model be called. One whose calls they could not count is stopped."""

import sys
from typing import Any

from django.apps import apps as installed_apps
from django.db.models import QuerySet
from django.utils.translation import gettext

from evalplatform.core.db.schema import applied_migrations, migrations_on_disk
from evalplatform.core.errors import MustWait
from evalplatform.core.text.phrases import phrase as _
from evalplatform.gateway.calling.estimates import highest_reported_fee
from evalplatform.gateway.models import LanguageModel
from evalplatform.gateway.pricing import has_price
from evalplatform.gateway.selectors import own_or_registered_model
from evalplatform.usage import budgets
from evalplatform.usage.models import Budget, LedgerEntry, Outcome

CONNECTION_TEST = "connection_test"


class PriceNeeded(MustWait):
    status = 402
    code = "price_needed"

    def __init__(self, model: LanguageModel, budget: Budget) -> None:
        if model.pk is None:
            text = _(
                "“%(model)s” has no price, so the %(budget)s cannot count its calls. "
                "Give its prices as options; --help lists them. 0 is a price."
            )
        else:
            text = _(
                "“%(model)s” has no price, so the %(budget)s cannot count its calls. "
                "An admin can enter its prices under Models. 0 is a price."
            )
        super().__init__(text % {"model": model.code, "budget": budget}, budget=budget.pk)


def can_be_counted(model: LanguageModel) -> bool:
    """A budget can count a model that has a price, or whose provider reports its fees."""
    if has_price(model) or highest_reported_fee(model.code) is not None:
        return True
    if not model.provider.effective_preset.reports_fees:
        return False
    # Such a provider is trusted until a call that it may have billed has come back with no fee.
    turned_down = {"outcome": Outcome.ERROR, "estimated_fee": None}
    return not LedgerEntry.objects.filter(model=model.code).exclude(**turned_down).exists()


def countable_models() -> dict[str, bool]:
    """Returns whether a budget can count each model, by its code."""
    return {model.code: can_be_counted(model) for model in LanguageModel.objects.select_related("provider")}


def check_budgets(covering: QuerySet[Budget], model: LanguageModel, *, source: str = "") -> list[Budget]:
    """Returns the budgets up to date, or raises `BudgetExceeded` or `PriceNeeded`."""
    counted = budgets.check_room(covering)
    # An admin's test of the connection costs a few tokens, and comes before any price is entered.
    if counted and source != CONNECTION_TEST and not can_be_counted(model):
        raise PriceNeeded(model, counted[0])
    return counted


def may_call(user_id: int, code: str) -> bool:
    """Says whether paused work may go on. Work whose model is gone goes on, to fail with that reason."""
    covering = budgets.covering(user_id, code)
    model = own_or_registered_model(code)
    try:
        if model:
            check_budgets(covering, model)
        else:
            budgets.check_room(covering)
    except MustWait:
        return False
    return True


def stopped_models() -> list[str]:
    """Returns the codes of the active models that some budget stops for want of a price."""
    active = LanguageModel.objects.filter(is_active=True).select_related("provider")
    if not Budget.objects.filter(model="").exists():
        active = active.filter(code__in=Budget.objects.values("model"))
    return [model.code for model in active if not can_be_counted(model)]


def name_stopped_models(apps: Any = installed_apps, **details: Any) -> None:
    """Runs after an upgrade or a restore, and tells whoever ran it which models need a price."""
    try:
        has_budgets = apps.get_model("usage", "Budget").objects.exists()
    except LookupError:
        return
    # Halfway through the migrations, a model's columns may not all be there yet.
    if not has_budgets or not migrations_on_disk() <= applied_migrations():
        return
    codes = stopped_models()
    if codes:
        text = gettext(
            "A budget covers these models, and stops them until they have a price (0 is one): %(models)s. "
            "Enter their prices under Models."
        )
        print(text % {"models": ", ".join(codes)}, file=sys.stderr)
